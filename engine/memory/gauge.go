// Package memory keeps a process within a limit.
//
// Whoever holds memory for clients notes it as it comes and goes, so that a
// delete makes room at once. Filter arrays count themselves. What nobody notes,
// and the error of every estimate, shows at each garbage collection as the
// difference from the live heap, and counts too. So nothing can grow unseen.
package memory

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/filters"
)

// ErrExhausted is wrapped by every refusal.
var ErrExhausted = errors.New("not enough memory")

// minHeadroom keeps clients of a very small server going.
const minHeadroom = 8 << 20

// Use is what memory is wanted for.
type Use uint8

const (
	// Data has to fit the limit.
	Data Use = iota
	// Promised is data of a transaction that has begun. It may take the headroom.
	Promised
	// Work is memory that a command needs for a while. It may pass the limit by
	// the headroom, so that reads and deletes go on when the data has filled that.
	Work
)

// Gauge is the memory of the whole process. Its methods may be called concurrently.
type Gauge struct {
	limit, headroom int64
	refusals        [Work + 1]error

	data, work atomic.Int64 // as noted
	cache      atomic.Int64 // which is a part of data
	unnoted    atomic.Int64 // as last measured
	meter      *meter       // nil without a limit
}

// NewGauge starts a gauge, which must be closed. With a limit, it also sets the Go runtime's
// soft limit, unless GOMEMLIMIT is lower.
// It lowers GOGC beside a cache, and otherwise raises it while the heap is small or grows by data. Zero is no limit.
func NewGauge(limit uint64) *Gauge {
	if limit == 0 {
		return &Gauge{limit: math.MaxInt64 / 2}
	}
	g := &Gauge{limit: int64(limit), headroom: max(int64(limit/8), minHeadroom)}
	full := fmt.Errorf("%w: the write would pass max_memory of %s; delete keys or raise it", ErrExhausted, humanize.IBytes(limit))
	g.refusals = [...]error{
		Data: full, Promised: full,
		Work: fmt.Errorf("%w for so large a request or reply, with max_memory of %s; ask for less at a time", ErrExhausted, humanize.IBytes(limit)),
	}
	g.meter = startMeter(g)
	return g
}

// Close gives the runtime its own limit back.
func (g *Gauge) Close() {
	if g.meter != nil {
		g.meter.stop()
	}
}

// Add notes memory that has been taken or, if negative, given back.
func (g *Gauge) Add(use Use, bytes int64) {
	switch {
	case bytes == 0:
	case use == Work:
		g.work.Add(bytes)
	default:
		g.data.Add(bytes)
	}
}

// SetCache notes the size of a cache. It is bounded, so it needs no room for garbage in proportion.
func (g *Gauge) SetCache(bytes int64) { g.Add(Data, bytes-g.cache.Swap(bytes)) }

// CanHold reports whether so much data could have been admitted beside the filters that there are.
func (g *Gauge) CanHold(data int64) bool {
	return g.meter == nil || data <= g.headroom+max(0, g.limit-int64(filters.HeldBytes()))
}

// Noted is the sum of all calls of Add.
func (g *Gauge) Noted() int64 { return g.data.Load() + g.work.Load() }

// Used is about how much memory is in use.
func (g *Gauge) Used() int64 { return g.Noted() + int64(filters.HeldBytes()) + g.unnoted.Load() }

// Limit is a great deal if there is none.
func (g *Gauge) Limit() int64 { return g.limit }

// Room is what is left under the limit. It may be negative.
func (g *Gauge) Room() int64 { return g.limit - g.Used() }

// Tight reports whether little room is left, or none.
func (g *Gauge) Tight() bool { return g.Room() < g.headroom/2 }

// Fits is Check without the wait, for a caller that can do without.
func (g *Gauge) Fits(use Use, bytes int64) bool { return g.excess(use, bytes) <= 0 }

func (g *Gauge) excess(use Use, bytes int64) int64 {
	switch use {
	case Data:
		return bytes - g.Room()
	case Promised:
		return bytes - g.headroom - g.Room()
	}
	// Work has its headroom even if the data is over a limit that has been lowered.
	return bytes - g.headroom - max(g.Room(), -g.work.Load())
}

// Check says whether there is room for so many more bytes. If an old measure is
// all that stands in the way, it waits briefly for a new one.
func (g *Gauge) Check(use Use, bytes int64) error {
	excess := g.excess(use, bytes)
	if excess > 0 && excess <= g.unnoted.Load() && g.meter.refresh() {
		excess = g.excess(use, bytes)
	}
	if excess > 0 {
		return g.refusals[use]
	}
	return nil
}
