package protocol

import (
	"github.com/ffkv/ffkv/engine"
)

const fieldPairsSyntax = "key field value [field value ...]"

var hashCommands = []command{
	{name: "HSET", syntax: fieldPairsSyntax, summary: "Set fields, and count those that are new", traits: writes, run: hashSet},
	{name: "HSETNX", syntax: "key field value", summary: "Set a field if it is missing", traits: writes, run: hashSetIfVacant},
	{name: "HMSET", syntax: fieldPairsSyntax, summary: "Set fields", traits: writes, run: hashSetMany},
	{name: "HGET", syntax: "key field", summary: "Return a field's value", each: hashGet},
	{name: "HMGET", syntax: "key field [field ...]", summary: "Return the values of fields", run: asArray(hashGet)},
	{name: "HGETALL", syntax: "key", summary: "Return every field and its value", traits: lengthy, run: withFields(engine.Hash, hashGetAll)},
	{name: "HKEYS", syntax: "key", summary: "Return every field", traits: lengthy, run: withFields(engine.Hash, hashNames)},
	{name: "HVALS", syntax: "key", summary: "Return every value", traits: lengthy, run: withFields(engine.Hash, hashValues)},
	{name: "HLEN", syntax: "key", summary: "Count the fields", run: withFields(engine.Hash, countFields)},
	{name: "HSTRLEN", syntax: "key field", summary: "Return the length of a field's value", run: withFields(engine.Hash, hashValueLength)},
	{name: "HEXISTS", syntax: "key field", summary: "Say whether a field is there", each: hasFields(engine.Hash)},
	changeCommand("HDEL", "key field [field ...]", "Remove fields, and count those that were there", removes, removeFields(engine.Hash)),
	{name: "HINCRBY", syntax: "key field increment", summary: "Add to a field's integer", traits: writes, run: hashIncrement},
	{
		name: "HSCAN", syntax: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", summary: "Return some fields, and the cursor for the next",
		traits: lengthy, run: scanFields(engine.Hash, "NOVALUES"),
	},
}

func (s *session) setFields(tx *engine.Tx, args [][]byte) (added int, err error) {
	if len(args)%2 == 0 {
		return 0, s.command.arityError()
	}
	return tx.HashSet(args[0], args[1:])
}

func hashSet(s *session, tx *engine.Tx, args [][]byte) error { return s.count(s.setFields(tx, args)) }

func hashSetMany(s *session, tx *engine.Tx, args [][]byte) error {
	_, err := s.setFields(tx, args)
	return s.ok(err)
}

func hashSetIfVacant(s *session, tx *engine.Tx, args [][]byte) error {
	fields, err := tx.Fields(args[0], engine.Hash)
	if _, found := fields.Get(args[1]); found || err != nil {
		return s.count(0, err)
	}
	return hashSet(s, tx, args)
}

func hashGet(s *session, tx *engine.Tx, key []byte, names [][]byte) error {
	return tx.GetFields(key, engine.Hash, names, s.optional)
}

func hashGetAll(s *session, fields engine.Fields, _ [][]byte) error {
	s.out.Map(fields.Len())
	fields.Each(func(name, value []byte) {
		s.out.Bulk(name)
		s.out.Bulk(value)
	})
	return nil
}

func hashNames(s *session, fields engine.Fields, _ [][]byte) error {
	s.out.Array(fields.Len())
	fields.Each(func(name, _ []byte) { s.out.Bulk(name) })
	return nil
}

func hashValues(s *session, fields engine.Fields, _ [][]byte) error {
	s.out.Array(fields.Len())
	fields.Each(func(_, value []byte) { s.out.Bulk(value) })
	return nil
}

func hashValueLength(s *session, fields engine.Fields, args [][]byte) error {
	value, _ := fields.Get(args[0])
	return s.count(len(value), nil)
}

func hashIncrement(s *session, tx *engine.Tx, args [][]byte) error {
	a := arguments{rest: args[2:]}
	by := a.integer("increment")
	fields, err := tx.Fields(args[0], engine.Hash)
	a.fail(err)
	value, found := fields.Get(args[1])
	if sum := s.addToInteger(&a, value, found, by); a.err == nil {
		_, a.err = tx.HashSet(args[0], [][]byte{args[1], sum})
	}
	return a.err
}
