package wal

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// A sync costs as much as ten small requests do. So when minCrowd or more callers have just
	// waited, it is held back until most of them are there again, but for no longer than patience,
	// which an idle Go process rounds up to a millisecond.
	minCrowd = 16
	patience = 500 * time.Microsecond
	// yieldEvery so many groups, a writer that seems to be alone looks for others.
	yieldEvery = 16
)

// crowd is the callers of Wait.
type crowd struct {
	// waiting is how many have come for the next group, and expected how many its writer waits for, if it does.
	waiting, expected atomic.Int64
	complete          chan struct{}

	// These belong to the writer. size is those of the last group, and those who came while it was written.
	size, groups int64
}

func (c *crowd) count(lastGroup int64) { c.size, c.groups = lastGroup+c.waiting.Load(), c.groups+1 }

// isComplete also holds for a large group, which is better written while the next is made.
func (l *Log) isComplete(expected int64) bool {
	return l.crowd.waiting.Load() >= expected || l.Backlog() >= smallFrame
}

func (l *Log) arrive() {
	l.crowd.waiting.Add(1)
	if expected := l.crowd.expected.Load(); expected > 0 && l.isComplete(expected) {
		signal(l.crowd.complete)
	}
}

// gather lets others add to the group that is about to be written.
func (l *Log) gather() {
	c := &l.crowd
	if expected := c.size * 9 / 10; c.size >= minCrowd && !l.opts.Deferred && !l.isComplete(expected) {
		c.expected.Store(expected)
		defer c.expected.Store(0)
		for timeout := time.After(patience); !l.isComplete(expected); {
			select {
			case <-c.complete:
			case <-timeout:
				return
			}
		}
	} else if c.size > 1 || c.groups%yieldEvery == 0 {
		runtime.Gosched()
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
