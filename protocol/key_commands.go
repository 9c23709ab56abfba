package protocol

import (
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

var keyCommands = []command{
	{
		Help:    Help{Name: "DEL", Syntax: "key [key ...]", Summary: "Remove keys, and count those that existed", Writes: true},
		minArgs: 1, maxArgs: anyNumber, keys: allKeys, run: countKeys((*engine.Tx).Delete),
	},
	{
		Help:    Help{Name: "EXISTS", Syntax: "key [key ...]", Summary: "Count the keys that exist"},
		minArgs: 1, maxArgs: anyNumber, keys: allKeys, run: countKeys(keyExists),
	},
	{
		Help:    Help{Name: "TYPE", Syntax: "key", Summary: "Name the type of a key's value"},
		minArgs: 1, maxArgs: 1, keys: oneKey, run: keyType,
	},
}

// typeNames are RedisBloom's.
var typeNames = map[filters.Kind]string{filters.KindBloom: "MBbloom--", filters.KindCuckoo: "MBbloomCF"}

func countKeys(test func(tx *engine.Tx, key []byte) bool) handler {
	return func(s *session, tx *engine.Tx, keys [][]byte) error {
		var n int64
		for _, key := range keys {
			if test(tx, key) {
				n++
			}
		}
		s.out.Int(n)
		return nil
	}
}

func keyExists(tx *engine.Tx, key []byte) bool {
	_, exists := tx.Kind(key)
	return exists
}

func keyType(s *session, tx *engine.Tx, args [][]byte) error {
	if kind, exists := tx.Kind(args[0]); exists {
		s.out.Simple(typeNames[kind])
	} else {
		s.out.Simple("none")
	}
	return nil
}
