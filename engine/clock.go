package engine

import (
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/filters"
)

// Time is milliseconds since 1970 by the wall clock, wherever that steps.
type Time int64

// Never is the deadline of a key that has none.
const Never Time = 0

func timeOf(instant filters.Instant) Time { return Time(instant.Wall.Milliseconds()) }

// systemClock counts the uptime from now.
func systemClock() func() filters.Instant {
	started := time.Now()
	return func() filters.Instant {
		now := time.Now()
		return filters.Instant{Wall: time.Duration(now.UnixNano()), Uptime: now.Sub(started)}
	}
}

// Now is the time that deadlines are compared with.
func (tx *Tx) Now() Time { return timeOf(tx.readClock()) }

func (tx *Tx) readClock() filters.Instant {
	if !tx.timed {
		tx.instant, tx.timed = tx.engine.opts.Clock(), true
	}
	return tx.instant
}

// steadyClock follows a wall clock forward. When that steps back, it runs on
// from where it was, at the pace of the uptime. Filters with a window go by it.
type steadyClock struct {
	lead atomic.Int64 // the most that the wall clock has been ahead of the uptime
}

func (c *steadyClock) start(now filters.Instant) { c.lead.Store(int64(now.Wall - now.Uptime)) }

func (tx *Tx) steadyInstant() filters.Instant {
	for now, lead := tx.readClock(), &tx.engine.steady.lead; ; {
		before := lead.Load()
		if after := max(before, int64(now.Wall-now.Uptime)); after == before || lead.CompareAndSwap(before, after) {
			return filters.Instant{Wall: now.Uptime + time.Duration(after), Uptime: now.Uptime}
		}
	}
}
