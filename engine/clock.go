package engine

import (
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/filters"
)

// systemClock counts the uptime from now.
func systemClock() func() filters.Instant {
	started := time.Now()
	return func() filters.Instant {
		now := time.Now()
		return filters.Instant{Wall: time.Duration(now.UnixNano()), Uptime: now.Sub(started)}
	}
}

// steady follows a wall clock forward. When that steps back, it runs on from
// where it was, at the pace of the uptime.
func steady(clock func() filters.Instant) func() filters.Instant {
	var lead atomic.Int64 // the most that the wall clock has been ahead of the uptime
	start := clock()
	lead.Store(int64(start.Wall - start.Uptime))
	return func() filters.Instant {
		for now := clock(); ; {
			before := lead.Load()
			if after := max(before, int64(now.Wall-now.Uptime)); after == before || lead.CompareAndSwap(before, after) {
				return filters.Instant{Wall: now.Uptime + time.Duration(after), Uptime: now.Uptime}
			}
		}
	}
}
