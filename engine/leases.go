package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// minTransferBudget bounds the filters of the open dumps, and separately of the loads.
	minTransferBudget = 1 << 30
	// maxFinished is how many are remembered so that their last call can be repeated.
	maxFinished = 4096
)

// ErrTooManyTransfers is the error of starting a transfer beyond their bounds.
var ErrTooManyTransfers = errors.New("too many open transfers")

// transfer is the state of a dump, a load, an export or an import between calls.
type transfer interface {
	// free gives up its memory. It may be called twice.
	free()
}

type leaseLimits struct {
	what, setting string
	most          int
	budget        uint64 // 0 for transfers that declare no bytes
	idleTime      time.Duration
}

// leases holds transfers, which a client may walk away from, and bounds them
// in number, memory and idle time.
type leases[K comparable, T transfer] struct {
	leaseLimits

	// mu guards the fields below, and is taken after a lease's own.
	mu       sync.Mutex
	byKey    map[K]*lease[K, T]
	finished []*lease[K, T] // oldest first
	open     int
	bytes    uint64
	closed   bool
}

type lease[K comparable, T transfer] struct {
	key   K
	bytes uint64

	// mu is held for the whole of a call on the transfer.
	mu              sync.Mutex
	transfer        T
	idle            *time.Timer
	finished, ended bool
}

func (ls *leases[K, T]) init(limits leaseLimits) {
	ls.leaseLimits, ls.byKey = limits, map[K]*lease[K, T]{}
}

// start admits a transfer that may come to hold so many bytes, in place of
// any under the same key. It takes ownership of t, even on an error.
func (ls *leases[K, T]) start(key K, bytes uint64, t T) error {
	l := &lease[K, T]{key: key, bytes: bytes, transfer: t}
	for {
		previous, err := ls.admit(l)
		if previous == nil {
			if err != nil {
				t.free()
			}
			return err
		}
		ls.end(previous)
	}
}

func (ls *leases[K, T]) admit(l *lease[K, T]) (previous *lease[K, T], err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch {
	case ls.closed:
		return nil, ErrClosed
	case ls.byKey[l.key] != nil:
		return ls.byKey[l.key], nil
	case ls.open >= ls.most, ls.open > 0 && ls.bytes+l.bytes > ls.budget:
		limit := fmt.Sprintf("%d (%s)", ls.most, ls.setting)
		if ls.budget > 0 {
			limit += " and " + humanize.IBytes(ls.budget)
		}
		return nil, fmt.Errorf("%w: %s are limited to %s at a time; each ends when it is done, or idle for %v",
			ErrTooManyTransfers, ls.what, limit, ls.idleTime)
	}
	ls.byKey[l.key], ls.open, ls.bytes = l, ls.open+1, ls.bytes+l.bytes
	l.idle = time.AfterFunc(ls.idleTime, func() { ls.end(l) })
	return nil, nil
}

// use calls fn on the transfer under key, if there is one. Once fn reports
// that it is finished, the transfer is freed, and remembered for a while.
func (ls *leases[K, T]) use(key K, fn func(T) (finished bool)) {
	l := ls.find(key)
	if l == nil {
		return
	}
	var forgotten *lease[K, T]
	l.mu.Lock()
	if !l.ended {
		l.idle.Stop()
		if fn(l.transfer) {
			forgotten = ls.finish(l)
		}
		l.idle.Reset(ls.idleTime)
	}
	l.mu.Unlock()
	if forgotten != nil {
		ls.end(forgotten)
	}
}

// finish is called with l.mu held. It returns a lease that is now too old to remember.
func (ls *leases[K, T]) finish(l *lease[K, T]) (forgotten *lease[K, T]) {
	if l.finished {
		return nil
	}
	l.finished = true
	l.transfer.free()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.open, ls.bytes = ls.open-1, ls.bytes-l.bytes
	if l.ended {
		return nil
	}
	if ls.finished = append(ls.finished, l); len(ls.finished) > maxFinished {
		forgotten, ls.finished = ls.finished[0], ls.finished[1:]
	}
	return forgotten
}

// cancel ends the transfer under key, if there is one.
func (ls *leases[K, T]) cancel(key K) {
	if l := ls.find(key); l != nil {
		ls.end(l)
	}
}

func (ls *leases[K, T]) find(key K) *lease[K, T] {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byKey[key]
}

func (ls *leases[K, T]) end(l *lease[K, T]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return
	}
	l.ended = true
	l.idle.Stop()
	ls.finish(l)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.byKey, l.key)
}

// close waits for the calls in progress.
func (ls *leases[K, T]) close() {
	ls.mu.Lock()
	ls.closed = true
	all := slices.Collect(maps.Values(ls.byKey))
	ls.mu.Unlock()
	for _, l := range all {
		ls.end(l)
	}
}
