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
		fields, err := tx.Fields(key, kind)
		for _, name := range names {
			_, found := fields.Get(name)
			s.out.Int(oneIf(found))
		}
		return err
	}
}

func removeFields(kind engine.Kind) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		return s.count(tx.RemoveFields(args[0], kind, args[1:]))
	}
}
