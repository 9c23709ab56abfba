package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// cut is the keyspace at one log position, as the objects that changed since
// the last one.
type cut struct {
	position wal.Position
	nextID   uint64
	epoch    uint32
	objects  []cutObject // by id
}

type cutObject struct {
	*object
	shard *shard
}

// Checkpoint stores everything that has changed and drops the log behind it.
// Other operations go on meanwhile. It returns once the checkpoint is durable.
func (e *Engine) Checkpoint() error {
	if e.disk == nil {
		return ErrVolatile
	}
	e.disk.checkpointing.Lock()
	defer e.disk.checkpointing.Unlock()
	if e.disk.store == nil {
		return ErrClosed
	}
	return e.checkpoint()
}

func (e *Engine) checkpointInBackground() {
	d := e.disk
	defer close(d.done)
	ticker := time.NewTicker(e.opts.CheckpointInterval)
	defer ticker.Stop()
	for {
		select {
		case <-d.quit:
			return
		case <-ticker.C:
		case <-d.wake:
			if uint64(d.log.End()) < d.due.Load() {
				continue
			}
		}
		if err := e.Checkpoint(); err != nil {
			e.opts.Logger.Error("the log keeps growing until a checkpoint succeeds", "error", err)
		}
	}
}

func (e *Engine) checkpoint() error {
	d, started := e.disk, time.Now()
	if d.log.End() == d.checkpointed {
		return nil
	}
	// Set ahead of the work, so that a failure is not retried at once.
	d.due.Store(uint64(d.log.End()) + e.opts.CheckpointWALBytes)
	// Rotating first leaves every older segment wholly before the cut.
	if err := d.log.Rotate(); err != nil {
		return err
	}
	c := e.cut()
	// The log must reach the stored position after any crash, or the records
	// that follow a restart would fall before it and never be replayed.
	err := d.log.Sync()
	if err == nil {
		err = d.store.Write(store.Mark{Position: uint64(c.position), NextID: c.nextID}, c.write)
	}
	if err != nil {
		c.putBack()
		return fmt.Errorf("checkpoint failed: %w", err)
	}
	d.checkpointed = c.position
	e.opts.Logger.Info("checkpoint", "keys", len(c.objects), "took", time.Since(started).Round(time.Millisecond))
	return d.log.Discard(c.position)
}

// cut stops the world only to swap the lists of changed objects.
func (e *Engine) cut() *cut {
	c, changed := new(cut), make([][]*object, shardCount)
	e.disk.importing.Lock()
	e.withAllLocked(func() {
		c.position, c.nextID, c.epoch = e.disk.log.End(), e.nextID.Load(), e.epoch
		e.epoch++
		for i := range e.shards {
			changed[i], e.shards[i].changed = e.shards[i].changed, nil
		}
	})
	e.disk.importing.Unlock()
	for i, objects := range changed {
		for _, o := range objects {
			c.objects = append(c.objects, cutObject{o, &e.shards[i]})
		}
	}
	slices.SortFunc(c.objects, func(a, b cutObject) int { return cmp.Compare(a.id, b.id) })
	return c
}

func (c *cut) write(checkpoint *store.Checkpoint) (err error) {
	for _, o := range c.objects {
		if delta := o.take(); delta == nil {
			err = checkpoint.Delete(o.name, o.id, o.large)
		} else {
			err = checkpoint.Put(o.name, o.id, delta)
			delta.Release()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take returns the object as it was at the cut, or nil if it had been removed.
func (o cutObject) take() *filters.Delta {
	o.shard.mu.Lock()
	defer o.shard.mu.Unlock()
	delta := o.frozen
	if o.frozen = nil; delta == nil && o.filter != nil {
		delta = o.freeze()
	}
	return delta
}

// putBack leaves the changes of a failed checkpoint to the next.
func (c *cut) putBack() {
	for _, o := range c.objects {
		o.shard.mu.Lock()
		if o.frozen != nil {
			o.frozen.Release()
		}
		o.frozen, o.retry = nil, true
		if o.epoch == c.epoch {
			o.epoch = 0 // So that touch sets nothing aside for this cut.
		}
		o.shard.touch(o.object, c.epoch+1)
		o.shard.mu.Unlock()
	}
}
