package protocol

import (
	"slices"

	"github.com/ffkv/ffkv/engine"
)

const deadlineSyntax = "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"

var stringCommands = []command{
	{name: "GET", syntax: "key", summary: "Return a string", run: get},
	{
		name:    "SET",
		syntax:  "key value [NX | XX | IFEQ old | IFNE old | IFDEQ digest | IFDNE digest] [GET] [" + deadlineSyntax + " | KEEPTTL]",
		summary: "Store a string in place of any value", traits: writes, run: set,
	},
	{name: "SETNX", syntax: "key value", summary: "Store a string if the key is missing", traits: writes, run: setManyIfVacant},
	{name: "SETEX", syntax: "key seconds value", summary: "Store a string for so many seconds", traits: writes, run: setExpiring(seconds)},
	{
		name: "PSETEX", syntax: "key milliseconds value", summary: "Store a string for so many milliseconds",
		traits: writes, run: setExpiring(milliseconds),
	},
	{name: "GETSET", syntax: "key value", summary: "Store a string, and return the old one", traits: writes, run: getAndSet},
	{name: "GETEX", syntax: "key [" + deadlineSyntax + " | PERSIST]", summary: "Return a string, and set its deadline", traits: removes, run: getAndExpire},
	{name: "GETDEL", syntax: "key", summary: "Return a string, and remove it", traits: removes, run: getAndDelete},
	{name: "MGET", syntax: "key [key ...]", summary: "Return strings, with null for any other key", run: getMany},
	{name: "MSET", syntax: "key value [key value ...]", summary: "Store strings", traits: writes, run: setMany},
	{name: "MSETNX", syntax: "key value [key value ...]", summary: "Store strings if all the keys are missing", traits: writes, run: setManyIfVacant},
	{name: "APPEND", syntax: "key value", summary: "Add to the end of a string, and return its length", traits: writes, run: appendToString},
	{name: "STRLEN", syntax: "key", summary: "Return the length of a string", run: stringLength},
}

func get(s *session, tx *engine.Tx, args [][]byte) error {
	value, found, err := tx.Get(args[0])
	if s.optional(value, found); err != nil {
		return err
	}
	return s.out.Refusal // A write must not give up a value that it cannot return.
}

func set(s *session, tx *engine.Tx, args [][]byte) error {
	var condition setCondition
	var expiry deadlineOption
	a, returnOld := arguments{rest: args[2:]}, false
	for a.more() {
		option := a.option()
		switch i := slices.Index(conditionNames, string(option)); {
		case string(option) == "GET":
			returnOld = true
		case i >= 0:
			condition.read(&a, conditionNames[i])
		default:
			expiry.read(s, tx, &a, option, "KEEPTTL", engine.KeepDeadline)
		}
	}
	store, err := condition.holds(tx, args[0])
	switch a.fail(err); {
	case returnOld:
		a.fail(get(s, tx, args))
	case store:
		s.out.Simple("OK")
	default:
		s.out.Null()
	}
	if a.err != nil || !store {
		return a.err
	}
	return tx.Set(args[0], args[1], expiry.deadline)
}

func setExpiring(scale timeScale) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		a := arguments{rest: args[1:]}
		deadline := s.readDeadline(tx, &a, scale, 1)
		if a.err != nil {
			return a.err
		}
		return s.ok(tx.Set(args[0], args[2], deadline))
	}
}

func getAndSet(s *session, tx *engine.Tx, args [][]byte) error {
	if err := get(s, tx, args); err != nil {
		return err
	}
	return tx.Set(args[0], args[1], engine.Never)
}

func getAndExpire(s *session, tx *engine.Tx, args [][]byte) error {
	var expiry deadlineOption
	a := arguments{rest: args[1:]}
	for a.more() {
		expiry.read(s, tx, &a, a.option(), "PERSIST", engine.Never)
	}
	switch a.fail(get(s, tx, args)); {
	case a.err != nil || !expiry.given:
	case expiry.deadline == engine.Never:
		tx.Persist(args[0])
	default:
		tx.Expire(args[0], expiry.deadline)
	}
	return a.err
}

func getAndDelete(s *session, tx *engine.Tx, args [][]byte) error {
	err := get(s, tx, args)
	if err == nil {
		tx.Delete(args[0])
	}
	return err
}

func getMany(s *session, tx *engine.Tx, keys [][]byte) error {
	s.out.Array(len(keys))
	for _, key := range keys {
		value, found, _ := tx.Get(key) // Another type is null.
		s.optional(value, found)
	}
	return nil
}

// setPairs cannot fail part way, since it is admitted whole, and no word of a request is longer than a string may be.
func (s *session) setPairs(tx *engine.Tx, pairs [][]byte, store bool) (err error) {
	if len(pairs)%2 != 0 {
		return s.command.arityError()
	}
	if store && len(pairs) > 2 {
		err = tx.Admit(len(pairs), totalLength(pairs), 0)
	}
	for i := 0; i < len(pairs) && store && err == nil; i += 2 {
		err = tx.Set(pairs[i], pairs[i+1], engine.Never)
	}
	return err
}

func setMany(s *session, tx *engine.Tx, pairs [][]byte) error {
	return s.ok(s.setPairs(tx, pairs, true))
}

func setManyIfVacant(s *session, tx *engine.Tx, pairs [][]byte) error {
	vacant := true
	for i := 0; i < len(pairs) && vacant; i += 2 {
		vacant = !keyExists(tx, pairs[i])
	}
	return s.flag(vacant, s.setPairs(tx, pairs, vacant))
}

func appendToString(s *session, tx *engine.Tx, args [][]byte) error {
	return s.count(tx.Append(args[0], args[1]))
}

func stringLength(s *session, tx *engine.Tx, args [][]byte) error {
	return s.count(tx.StringLength(args[0]))
}
