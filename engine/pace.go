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
)

// overdue is how far the log has grown past the point that starts the next checkpoint.
func (d *disk) overdue(end wal.Position) int64 {
	return int64(end) - d.begun.Load() - min(d.threshold, d.affordable.Load())
}

// pace slows a writer while the next checkpoint is due and the last has not
// ended, and holds it once the log has grown by as much again.
func (e *Engine) pace() {
	d := e.disk
	for share := 1.0; share >= 1; {
		overdue := d.overdue(d.log.End())
		if overdue <= 0 {
			return
		}
		signal(d.wake) // Less may have become affordable since the last record.
		share = min(1, float64(overdue)/float64(min(max(d.threshold, minLeeway), d.affordable.Load())))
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
