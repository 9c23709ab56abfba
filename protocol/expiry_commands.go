package protocol

import (
	"errors"
	"fmt"
	"math"

	"github.com/ffkv/ffkv/engine"
)

const expireOptions = " [NX | XX] [GT | LT]"

var expiryCommands = []command{
	{name: "EXPIRE", syntax: "key seconds" + expireOptions, summary: "Set a key's deadline, in seconds from now", traits: removes, run: expire(seconds)},
	{
		name: "PEXPIRE", syntax: "key milliseconds" + expireOptions, summary: "Set a key's deadline, in milliseconds from now",
		traits: removes, run: expire(milliseconds),
	},
	{
		name: "EXPIREAT", syntax: "key unix-time-seconds" + expireOptions, summary: "Set a key's deadline, in seconds since 1970",
		traits: removes, run: expire(unixSeconds),
	},
	{
		name: "PEXPIREAT", syntax: "key unix-time-milliseconds" + expireOptions, summary: "Set a key's deadline, in milliseconds since 1970",
		traits: removes, run: expire(unixMilliseconds),
	},
	{name: "TTL", syntax: "key", summary: "Return a key's deadline, in seconds from now", run: showDeadline(seconds)},
	{name: "PTTL", syntax: "key", summary: "Return a key's deadline, in milliseconds from now", run: showDeadline(milliseconds)},
	{name: "EXPIRETIME", syntax: "key", summary: "Return a key's deadline, in seconds since 1970", run: showDeadline(unixSeconds)},
	{name: "PEXPIRETIME", syntax: "key", summary: "Return a key's deadline, in milliseconds since 1970", run: showDeadline(unixMilliseconds)},
	{name: "PERSIST", syntax: "key", summary: "Take a key's deadline away", traits: removes, run: countKeys((*engine.Tx).Persist)},
}

// timeScale is a way to write a deadline.
type timeScale struct {
	unit     int64 // in milliseconds
	absolute bool
}

var (
	seconds          = timeScale{1000, false}
	milliseconds     = timeScale{1, false}
	unixSeconds      = timeScale{1000, true}
	unixMilliseconds = timeScale{1, true}

	timeOptions = map[string]timeScale{"EX": seconds, "PX": milliseconds, "EXAT": unixSeconds, "PXAT": unixMilliseconds}
)

func (t timeScale) origin(tx *engine.Tx) int64 {
	if t.absolute {
		return 0
	}
	return int64(tx.Now())
}

// readDeadline takes a number of at least so many units.
func (s *session) readDeadline(tx *engine.Tx, a *arguments, scale timeScale, least int64) engine.Time {
	n, origin := a.integer("expire time"), scale.origin(tx)
	if n < max(least, math.MinInt64/scale.unit) || n > (math.MaxInt64-origin)/scale.unit {
		a.fail(fmt.Errorf("invalid expire time in '%s' command", s.command.id()))
	}
	return engine.Time(origin + n*scale.unit)
}

func expire(scale timeScale) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		a := arguments{rest: args[1:]}
		deadline := s.readDeadline(tx, &a, scale, math.MinInt64)
		var given [4]bool
		for a.more() {
			given[a.choice("NX", "XX", "GT", "LT")] = true
		}
		ifNone, ifAny, ifLater, ifEarlier := given[0], given[1], given[2], given[3]
		if ifNone && (ifAny || ifLater || ifEarlier) || ifLater && ifEarlier {
			a.fail(errors.New("NX goes with no other option, and GT does not go with LT"))
		}
		if a.err != nil {
			return a.err
		}
		old, _ := tx.Deadline(args[0])
		refused := ifAny || ifLater
		if old != engine.Never {
			refused = ifNone || ifLater && deadline <= old || ifEarlier && deadline >= old
		}
		return s.flag(!refused && tx.Expire(args[0], deadline), nil)
	}
}

func showDeadline(scale timeScale) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		switch deadline, exists := tx.Deadline(args[0]); {
		case !exists:
			s.out.Int(-2)
		case deadline == engine.Never:
			s.out.Int(-1)
		default:
			s.out.Uint((uint64(int64(deadline)-scale.origin(tx)) + uint64(scale.unit)/2) / uint64(scale.unit))
		}
		return nil
	}
}
