package protocol

import (
	"math"
	"slices"

	"github.com/ffkv/ffkv/engine"
)

const membersSyntax = "key member [member ...]"

var setCommands = []command{
	changeCommand("SADD", membersSyntax, "Add members, and count those that are new", writes, (*engine.Tx).SetAdd),
	changeCommand("SREM", membersSyntax, "Remove members, and count those that were there", removes, removeFields(engine.Set)),
	{name: "SISMEMBER", syntax: "key member", summary: "Say whether a member is there", each: hasFields(engine.Set)},
	{name: "SMISMEMBER", syntax: membersSyntax, summary: "Say for each member whether it is there", run: asArray(hasFields(engine.Set))},
	{name: "SCARD", syntax: "key", summary: "Count the members", run: withFields(engine.Set, countFields)},
	{name: "SMEMBERS", syntax: "key", summary: "Return every member", traits: lengthy, run: withFields(engine.Set, setMembers)},
	{name: "SPOP", syntax: "key [count]", summary: "Remove and return random members", traits: lengthy | removes, run: setPop},
	{
		name: "SSCAN", syntax: "key cursor [MATCH pattern] [COUNT count]", summary: "Return some members, and the cursor for the next",
		traits: lengthy, run: scanFields(engine.Set, ""),
	},
}

func setMembers(s *session, members engine.Fields, _ [][]byte) error {
	s.out.Set(members.Len())
	members.Each(func(member, _ []byte) { s.out.Bulk(member) })
	return nil
}

func setPop(s *session, tx *engine.Tx, args [][]byte) error {
	a, count := arguments{rest: args[1:]}, 1
	if a.more() {
		count = int(a.atLeast(0, "count"))
	}
	members, err := tx.Fields(args[0], engine.Set)
	if a.fail(err); a.err == nil && count > 1 && members.Len() > 0 {
		// The reply, the list of what is removed, the record and the log each have the members.
		if size := int(tx.Bytes(args[0])) / members.Len() * min(count, members.Len()); size > smallBytes {
			if a.fail(s.reserve(5 * size)); a.err == nil {
				s.out.Buf = slices.Grow(s.out.Buf, size)
			}
		}
	}
	switch {
	case a.err != nil:
		return a.err
	case len(args) > 1:
		s.out.Set(min(count, members.Len()))
	case members.Len() == 0:
		s.out.Null()
	}
	s.out.Unchecked = math.MaxInt // The members are gone, and the reply takes their place.
	return tx.SetPop(args[0], count, s.out.Bulk)
}
