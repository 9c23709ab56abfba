package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

const longestRetryPause = 30 * time.Second

// CheckpointStatus says how checkpoints are going.
type CheckpointStatus struct {
	// Last is when one last succeeded, or the engine was opened.
	Last time.Time
	// Running counts those that have been asked for and have not ended.
	Running int
	Failed  bool // the last one did
	// Written counts those that had something to store, of which the last Took so long.
	Written, Failures uint64
	Took              time.Duration
}

// CheckpointStatus may be called within a Run.
func (e *Engine) CheckpointStatus() CheckpointStatus {
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	return e.status
}

// Checkpoint stores everything that has changed and drops the log behind it.
// Other operations go on meanwhile. It returns once the checkpoint is durable.
func (e *Engine) Checkpoint() error {
	run, err := e.askForCheckpoint()
	if err != nil {
		return err
	}
	return run()
}

// StartCheckpoint is Checkpoint without the wait. A failure is logged. It may
// be called within a Run.
func (e *Engine) StartCheckpoint() error {
	run, err := e.askForCheckpoint()
	if err == nil {
		go e.logFailure(run)
	}
	return err
}

func (e *Engine) askForCheckpoint() (run func() error, err error) {
	if e.disk == nil {
		return nil, ErrVolatile
	}
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	e.status.Running++
	return func() (err error) {
		e.checkpointing.Lock()
		defer e.checkpointing.Unlock()
		if err = ErrClosed; e.disk.store != nil {
			err = e.checkpoint()
		}
		e.statusMu.Lock()
		defer e.statusMu.Unlock()
		if e.status.Running, e.status.Failed = e.status.Running-1, err != nil; err == nil {
			e.status.Last = time.Now()
		} else {
			e.status.Failures++
		}
		return err
	}, nil
}

func (e *Engine) logFailure(checkpoint func() error) (failed bool) {
	err := checkpoint()
	if failed = err != nil && !errors.Is(err, ErrClosed); failed {
		e.opts.Logger.Error("the log keeps growing until a checkpoint succeeds", "error", err)
	}
	return failed
}

func (e *Engine) checkpointInBackground() {
	d := e.disk
	ticker := time.NewTicker(e.opts.CheckpointInterval)
	defer ticker.Stop()
	var pause time.Duration // after failures, before pressure starts another
	var failed time.Time
	for {
		select {
		case <-e.quit:
			return
		case <-d.reclaimable:
			e.checkpointing.Lock()
			e.reclaim()
			e.checkpointing.Unlock()
			continue
		case <-ticker.C:
		case <-d.wake:
			if d.overdue(d.log.End()) < 0 {
				continue
			}
		case <-d.pressed:
			if time.Since(failed) < pause {
				continue
			}
		}
		if e.logFailure(e.Checkpoint) {
			pause, failed = min(longestRetryPause, max(time.Second, 2*pause)), time.Now()
		} else {
			pause = 0
		}
	}
}

func (e *Engine) checkpoint() error {
	d, started := e.disk, time.Now()
	defer e.reclaim() // It comes last, when the log has given its space back.
	// Set ahead of the work, so that a failure is not retried at once.
	if d.begun.Store(int64(d.log.End())); d.unsaved() == 0 {
		return nil
	}
	// Rotating first leaves every older segment wholly before the cut.
	if err := d.log.Rotate(); err != nil {
		return err
	}
	c := e.cut()
	d.begun.Store(int64(c.mark.Position)) // The cut may have waited for a large import.
	d.storing.Store(true)
	// The log must reach the stored position after any crash, or the records
	// that follow a restart would fall before it and never be replayed.
	err := d.log.Sync()
	if err == nil {
		err = d.store.Write(c.mark, c.write)
	}
	c.finish(err == nil)
	if d.storing.Store(false); err != nil {
		return fmt.Errorf("checkpoint failed: %w", err)
	}
	d.copies.Add(-c.copies)
	if d.checkpointed.Store(c.mark.Position); e.tier != nil {
		e.settle(c)
	}
	took := time.Since(started)
	e.statusMu.Lock()
	e.status.Written, e.status.Took = e.status.Written+1, took
	e.statusMu.Unlock()
	e.opts.Logger.Info("checkpoint", "keys", c.keys, "took", took.Round(time.Millisecond).String())
	return d.log.Discard(wal.Position(c.mark.Position))
}

// reclaim does one step, so that checkpoints get their turn between the others.
func (e *Engine) reclaim() {
	if d := e.disk; d.store.Reclaim(d.need()) {
		signal(d.reclaimable)
	}
	e.lookAtDisk()
}

// mark needs the keyspace to itself.
func (e *Engine) mark(position wal.Position) store.Mark {
	mark := store.Mark{Position: uint64(position), NextID: e.nextID.Load(), Seed: uint64(e.seed), Generations: e.generations}
	for db := range mark.Census {
		mark.Census[db] = store.Census(e.counters.census(db))
	}
	return mark
}
