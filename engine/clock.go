package engine

import (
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
