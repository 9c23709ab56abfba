package protocol

import (
	"errors"
	"slices"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// sharedCommands are those that both filter types have under their own prefix.
func sharedCommands(prefix string, kind filters.Kind) []command {
	exists := func(s *session, tx *engine.Tx, key []byte, items [][]byte) error {
		outcomes, err := tx.MayContain(key, kind, items)
		s.writeOutcomes(outcomes, s.out.Booleans(), nil)
		return err
	}
	return []command{
		{name: prefix + "EXISTS", syntax: "key item", summary: "Say whether an item may be present", each: exists},
		{name: prefix + "MEXISTS", syntax: "key item [item ...]", summary: "Say for each item whether it may be present", run: asArray(exists)},
		statsCommand(prefix, kind),
		{
			name: prefix + "SCANDUMP", syntax: "key iterator", summary: "Return the next chunk of a dump",
			traits: needsServer, alone: func(s *session, args [][]byte) error { return scanDump(s, kind, args) },
		},
		{
			name: prefix + "LOADCHUNK", syntax: "key iterator chunk", summary: "Take the next chunk of a dump",
			traits: writes | imports | needsServer, alone: func(s *session, args [][]byte) error { return loadChunk(s, kind, args) },
		},
	}
}

func scanDump(s *session, kind filters.Kind, args [][]byte) error {
	a := arguments{rest: args[1:]}
	iterator := ffkf.Iterator(a.integer("iterator"))
	if a.err != nil {
		return a.err
	}
	next, chunk, err := s.db.ScanDump(args[0], kind, iterator)
	s.out.Array(2)
	s.out.Int(int64(next))
	s.out.Bulk(chunk)
	return err
}

func loadChunk(s *session, kind filters.Kind, args [][]byte) error {
	a := arguments{rest: args[1:]}
	iterator := ffkf.Iterator(a.integer("iterator"))
	if a.err != nil {
		return a.err
	}
	return s.ok(s.db.LoadChunk(args[0], kind, iterator, args[2]))
}

// writeOutcomes writes one of answers for No and Yes, and refused for the rest.
func (s *session) writeOutcomes(outcomes []filters.Outcome, answers *[2][4]byte, refused []byte) {
	start, size := len(s.out.Buf), 4*len(outcomes)
	if refused != nil {
		for _, outcome := range outcomes {
			if outcome == filters.Refused {
				size += len(refused) - 4
			}
		}
	}
	s.out.Buf = slices.Grow(s.out.Buf, size)[:start+size]
	dst := s.out.Buf[start:]
	for _, outcome := range outcomes {
		if outcome == filters.Refused {
			dst = dst[copy(dst, refused):]
		} else {
			*(*[4]byte)(dst), dst = answers[outcome&1], dst[4:]
		}
	}
}

// writeAdded answers for each item of an add, with an error for a refused one.
func (s *session) writeAdded(tx *engine.Tx, outcomes []filters.Outcome) {
	s.writeOutcomes(outcomes, s.out.Booleans(), refusalReply(tx.Refusal(), len(outcomes)))
}

// maxExplained bounds the items of a command whose every refusal gives its cause.
// More would make the reply many times the size of the request.
const maxExplained = 100_000

// refusalReply is nil if reason is.
func refusalReply(reason error, items int) []byte {
	var reply resp.Writer
	switch exhausted := errors.Is(reason, memory.ErrExhausted); {
	case reason == nil:
	case exhausted && items > maxExplained:
		reply.Error(errorLine(memory.ErrExhausted))
	case exhausted, errors.Is(reason, filters.ErrNonScaling):
		reply.Error(errorLine(reason))
	case items > maxExplained:
		reply.Error("ERR Filter is full")
	default:
		reply.Error("ERR Filter is full: " + reason.Error()) // Programs look for the phrase.
	}
	return reply.Buf
}
