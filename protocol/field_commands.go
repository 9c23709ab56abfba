package protocol

import "github.com/ffkv/ffkv/engine"

// These are the handlers that hashes and sets share.

// withFields makes a handler of one that reads a hash or a set, and takes the arguments after the key.
func withFields(kind engine.Kind, read func(s *session, fields engine.Fields, args [][]byte) error) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		fields, err := tx.Fields(args[0], kind)
		if err != nil {
			return err
		}
		return read(s, fields, args[1:])
	}
}

func countFields(s *session, fields engine.Fields, _ [][]byte) error {
	return s.count(fields.Len(), nil)
}

func hasFields(kind engine.Kind) itemsHandler {
	return func(s *session, tx *engine.Tx, key []byte, names [][]byte) error {
		return tx.GetFields(key, kind, names, func(_ []byte, found bool) { s.out.Int(oneIf(found)) })
	}
}

// fieldChange says for each name whether it changed something.
type fieldChange func(tx *engine.Tx, key []byte, names [][]byte) ([]bool, error)

func removeFields(kind engine.Kind) fieldChange {
	return func(tx *engine.Tx, key []byte, names [][]byte) ([]bool, error) {
		return tx.RemoveFields(key, kind, names)
	}
}

// changeCommand counts what changed.
func changeCommand(name, syntax, summary string, traits trait, change fieldChange) command {
	return command{
		name: name, syntax: syntax, summary: summary, traits: traits,
		run: func(s *session, tx *engine.Tx, args [][]byte) error {
			changed, err := change(tx, args[0], args[1:])
			var n int64
			for _, yes := range changed {
				n += oneIf(yes)
			}
			return s.count(int(n), err)
		},
		each: func(s *session, tx *engine.Tx, key []byte, names [][]byte) error {
			changed, err := change(tx, key, names)
			for _, yes := range changed {
				s.out.Int(oneIf(yes))
			}
			return err
		},
	}
}
