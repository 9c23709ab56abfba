package protocol

import (
	"errors"

	"github.com/ffkv/ffkv/engine"
)

var keyCommands = []command{
	{name: "DEL", syntax: "key [key ...]", summary: "Remove keys, and count those that existed", traits: removes, run: countKeys((*engine.Tx).Delete)},
	{name: "UNLINK", syntax: "key [key ...]", summary: "The same as DEL", traits: removes, run: countKeys((*engine.Tx).Delete)},
	{name: "EXISTS", syntax: "key [key ...]", summary: "Count the keys that exist", run: countKeys(keyExists)},
	{name: "TOUCH", syntax: "key [key ...]", summary: "The same as EXISTS", run: countKeys(keyExists)},
	{name: "TYPE", syntax: "key", summary: "Name the type of a key's value", run: keyType},
	{name: "RENAME", syntax: "key newkey", summary: "Move a value and its deadline to another key", traits: removes, run: rename},
	{name: "RENAMENX", syntax: "key newkey", summary: "Move a value and its deadline to a key that is missing", traits: removes, run: renameIfVacant},
	{name: "COPY", syntax: "source destination [DB index] [REPLACE]", summary: "Copy a value and its deadline", traits: lengthy | writes, source: 1, run: copyKey},
	{name: "MEMORY USAGE", syntax: "key [SAMPLES count]", summary: "Say about how many bytes of memory a key takes", run: memoryUsage},
	{
		name: "SCAN", syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", summary: "Return some keys, and the cursor for the next",
		traits: everyKey, alone: scanKeys,
	},
	{name: "KEYS", syntax: "pattern", summary: "Return every key that matches", traits: everyKey, alone: matchingKeys},
	{name: "RANDOMKEY", summary: "Return any key", traits: everyKey | anyKey, alone: randomKey},
	{name: "DBSIZE", summary: "Count the keys", traits: everyKey, alone: databaseSize},
	{name: "FLUSHDB", syntax: "[ASYNC | SYNC]", summary: "Remove every key of the database", traits: removes | everyKey | anyKey | admin, run: flushDatabase},
	{name: "FLUSHALL", syntax: "[ASYNC | SYNC]", summary: "Remove every key of every database", traits: removes | everyKey | anyKey | admin, run: flushAll},
}

// typeNames has RedisBloom's for the filters.
var typeNames = [...]string{
	engine.None: "none", engine.Bloom: "MBbloom--", engine.Cuckoo: "MBbloomCF", engine.String: "string", engine.Hash: "hash", engine.Set: "set",
}

func countKeys(test func(tx *engine.Tx, key []byte) bool) handler {
	return func(s *session, tx *engine.Tx, keys [][]byte) error {
		var n int64
		for _, key := range keys {
			n += oneIf(test(tx, key))
		}
		s.out.Int(n)
		return nil
	}
}

func keyExists(tx *engine.Tx, key []byte) bool { return tx.Kind(key) != engine.None }

func keyType(s *session, tx *engine.Tx, args [][]byte) error {
	s.out.Simple(typeNames[tx.Kind(args[0])])
	return nil
}

func rename(s *session, tx *engine.Tx, args [][]byte) error {
	_, err := tx.Rename(args[0], args[1], true)
	return s.ok(inRenameWords(err))
}

func renameIfVacant(s *session, tx *engine.Tx, args [][]byte) error {
	renamed, err := tx.Rename(args[0], args[1], false)
	return s.flag(renamed, inRenameWords(err))
}

func inRenameWords(err error) error {
	if errors.Is(err, engine.ErrNotFound) {
		return errors.New("no such key")
	}
	return err
}

func copyKey(s *session, tx *engine.Tx, args [][]byte) error {
	a, db, replace := arguments{rest: args[2:]}, s.db.Database(), false
	for a.more() {
		if a.choice("DB", "REPLACE") == 1 {
			replace = true
		} else {
			db = int(a.integer("index"))
		}
	}
	if a.err != nil {
		return a.err
	}
	return s.flag(tx.Copy(args[0], db, args[1], replace))
}

func memoryUsage(s *session, tx *engine.Tx, args [][]byte) error {
	a := arguments{rest: args[1:]}
	for a.more() {
		// Every key knows its size, so there is nothing to sample.
		a.choice("SAMPLES")
		a.atLeast(0, "count")
	}
	if size := tx.Bytes(args[0]); size > 0 {
		s.out.Uint(size)
	} else {
		s.out.Null()
	}
	return a.err
}

func randomKey(s *session, _ [][]byte) error {
	name, found, err := s.db.RandomKey()
	s.optional(name, found)
	return err
}

func databaseSize(s *session, _ [][]byte) error {
	census, err := s.db.Census()
	s.out.Int(census[s.db.Database()].Keys)
	return err
}

func flush(s *session, tx *engine.Tx, args [][]byte, from, to int) error {
	a := arguments{rest: args}
	if a.more() {
		a.choice("ASYNC", "SYNC")
	}
	for db := from; db < to && a.end() == nil; db++ {
		tx.Flush(db)
	}
	return s.ok(a.err)
}

func flushDatabase(s *session, tx *engine.Tx, args [][]byte) error {
	return flush(s, tx, args, s.db.Database(), s.db.Database()+1)
}

func flushAll(s *session, tx *engine.Tx, args [][]byte) error {
	return flush(s, tx, args, 0, engine.Databases)
}
