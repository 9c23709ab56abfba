package engine

import (
	"time"

	"github.com/ffkv/ffkv/wal"
)

const (
	// maxBacklog is how much of the log may wait in memory before its writers do.
	maxBacklog = 2 << 20
	// longestDelay is how long a writer is held at a time, while checkpoints are behind.
	longestDelay = 25 * time.Millisecond
	minLeeway    = 16 << 20
	// usualBacklog is how many checkpoints may wait to be merged.
	usualBacklog = 16
)

// overdue is how far the log has grown past the point that starts the next checkpoint.
func (d *disk) overdue(end wal.Position) int64 {
	return int64(end) - d.begun.Load() - min(d.threshold, d.affordable.Load())
}

// pace slows a writer while the next checkpoint is due and the last has not
// ended, and holds it once the log has grown by as much again.
func (e *Engine) pace() {
	d := e.disk
	e.delay(func() float64 {
		overdue := d.overdue(d.log.End())
		if overdue > 0 {
			signal(d.wake) // Less may have become affordable since the last record.
		}
		return float64(overdue) / float64(min(max(d.threshold, minLeeway), d.affordable.Load()))
	})
}

// paceChanges does the same for the changes that hybrid storage holds, and also slows their writer while
// Pebble is behind. It holds nobody for a checkpoint that has failed, since deletes may be the cure.
func (e *Engine) paceChanges() {
	t := e.tier
	e.delay(func() float64 {
		e.askToSettle()
		share := float64(t.changed.Load()+t.storing.Load()-3*t.budget/2) / float64(t.budget/2)
		if share <= 0 || e.disk.unsaved() == 0 || e.CheckpointStatus().Failed {
			return 0
		}
		return share
	})
	if behind := t.backlog.Load() - usualBacklog; behind > 0 {
		time.Sleep(min(time.Duration(behind)*longestDelay/4, time.Second))
	}
}

// delay waits the longer, the nearer a share is to 1, and goes on waiting from there on.
func (e *Engine) delay(measure func() float64) {
	for share := 1.0; share >= 1; {
		if share = min(1, measure()); !(share > 0) {
			return
		}
		select {
		case <-e.quit:
			return
		case <-time.After(time.Duration(share * share * float64(longestDelay))):
		}
	}
}

// awaitRoom holds a writer while the pages that a checkpoint has yet to read take the last of the memory.
func (e *Engine) awaitRoom() {
	for e.disk.storing.Load() && e.memory.Tight() {
		time.Sleep(time.Millisecond)
	}
}
