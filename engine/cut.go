package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ffkv/ffkv/snapshot/store"
)

// objectsPerLock bounds how long a checkpoint holds a shard.
const objectsPerLock = 256

// cut is the keyspace at one log position, as what changed since the last one.
type cut struct {
	mark   store.Mark
	epoch  uint32
	spaces [allDatabases][]cutSpace // in the order of their shards
	deltas []delta                  // that have been taken
	copies int64
	values []byte // the small ones of the space that is being taken
	keys   int    // that have been written
}

// cutSpace may outlive its database's generation, which does no harm.
type cutSpace struct {
	shard *shard
	space *space
	changes
	taken bool
}

// cut stops the world only to swap the lists of changes.
func (e *Engine) cut() *cut {
	c := new(cut)
	e.importing.Lock()
	defer e.importing.Unlock()
	(&Tx{engine: e}).withLocked(0, shardCount, &claim{isCut: true}, func() {
		c.mark, c.epoch = e.mark(e.disk.log.End()), e.epoch
		e.cutID, c.copies = c.mark.NextID, e.disk.copies.Load()
		if e.epoch++; e.tier != nil {
			e.tier.storing.Add(e.tier.changed.Swap(0))
		}
		for i := range e.shards {
			for db, s := range e.shards[i].spaces {
				if s != nil && !s.changes.empty() {
					c.spaces[db], s.changes = append(c.spaces[db], cutSpace{shard: &e.shards[i], space: s, changes: s.changes}), changes{}
				}
			}
		}
	})
	return c
}

// take visits the space's changed objects as they were at the cut.
func (c *cut) take(s *cutSpace, visit func(frozenObject)) {
	s.taken, c.values = true, c.values[:0]
	for objects := range slices.Chunk(s.objects, objectsPerLock) {
		s.shard.mu.Lock()
		warmObjects(objects)
		for _, o := range objects {
			f := o.take(&c.values)
			if visit(f); f.delta != nil {
				c.deltas = append(c.deltas, f.delta)
			}
		}
		s.shard.mu.Unlock()
	}
}

func (c *cut) write(out *store.Checkpoint, db int) error {
	var keys []store.Key
	var bodies []bodyChange
	var timers []timerChange
	for i := range c.spaces[db] {
		s := &c.spaces[db][i]
		keys, bodies = keys[:0], append(bodies, s.bodies...)
		c.take(s, func(f frozenObject) {
			if keys = append(keys, f.key); f.delta != nil {
				bodies = append(bodies, bodyChange{Class: f.key.Class, ID: f.key.Body, delta: f.delta})
			}
			if f.key.Class == store.Exact && Time(f.key.Deadline) != Never {
				timers = append(timers, timerChange{Deadline: f.key.Deadline, Name: f.key.Name})
			}
		})
		for _, gone := range s.names {
			keys = append(keys, store.Key{Class: gone.class, Name: gone.name})
		}
		for _, gone := range s.timers {
			timers = append(timers, timerChange{gone, 1})
		}
		out.Freed(s.freed)
		if err := c.writeKeys(out, keys); err != nil {
			return err
		}
	}
	if err := writeBodies(out, bodies); err != nil {
		return err
	}
	return writeTimers(out, timers)
}

// writeKeys stores a name once. If it was deleted and made again, it is there.
func (c *cut) writeKeys(out *store.Checkpoint, keys []store.Key) error {
	sorted := make([]*store.Key, len(keys))
	for i := range keys {
		keys[i].Hash, sorted[i] = hashSeed(c.mark.Seed).hash(keys[i].Name), &keys[i]
	}
	slices.SortFunc(sorted, func(a, b *store.Key) int {
		if a.Hash != b.Hash {
			return cmp.Compare(a.Hash, b.Hash)
		}
		return cmp.Or(bytes.Compare(a.Name, b.Name), cmp.Compare(a.Class, b.Class), cmp.Compare(b.Kind, a.Kind))
	})
	same := func(a, b *store.Key) bool {
		return a.Hash == b.Hash && a.Class == b.Class && bytes.Equal(a.Name, b.Name)
	}
	for _, k := range slices.CompactFunc(sorted, same) {
		if err := out.Put(*k); err != nil {
			return err
		}
		c.keys++
	}
	return nil
}

func writeBodies(out *store.Checkpoint, bodies []bodyChange) (err error) {
	slices.SortFunc(bodies, func(a, b bodyChange) int { return cmp.Compare(a.ID, b.ID) })
	for _, b := range bodies {
		if b.delta == nil {
			err = out.DeleteBody(b.Body, b.size)
		} else {
			err = b.delta.write(out, b.Body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// timerChange sorts a timer that is set ahead of the same that is gone.
type timerChange struct {
	store.Timer
	gone uint8
}

func writeTimers(out *store.Checkpoint, timers []timerChange) (err error) {
	slices.SortFunc(timers, func(a, b timerChange) int {
		if a.Deadline != b.Deadline {
			return cmp.Compare(a.Deadline, b.Deadline)
		}
		return cmp.Or(bytes.Compare(a.Name, b.Name), cmp.Compare(a.gone, b.gone))
	})
	timers = slices.CompactFunc(timers, func(a, b timerChange) bool { return a.Deadline == b.Deadline && bytes.Equal(a.Name, b.Name) })
	for i := 0; i < len(timers) && err == nil; i++ {
		if timers[i].gone == 0 {
			err = out.PutTimer(timers[i].Timer)
		} else {
			err = out.DeleteTimer(timers[i].Timer)
		}
	}
	return err
}

// finish leaves the changes of a cut that was not stored to the next.
func (c *cut) finish(stored bool) {
	for db := 0; db < allDatabases && !stored; db++ {
		for i := range c.spaces[db] {
			s := &c.spaces[db][i]
			if !s.taken {
				c.take(s, func(frozenObject) {})
			}
			s.shard.mu.Lock()
			s.space.changes.putBack(s.changes, c.epoch+1)
			s.shard.mu.Unlock()
		}
	}
	for _, d := range c.deltas {
		d.finish(stored)
	}
}
