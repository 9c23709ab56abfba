package engine

// settle has hybrid storage let go of what a checkpoint has committed.
func (e *Engine) settle(c *cut) {
	// The new version comes first, so that whoever misses a key in memory looks for it there.
	e.tier.version.Store(&storeVersion{Mark: c.mark, number: c.epoch})
	tx := &Tx{engine: e, governed: true}
	rest := c.spaces
	for i := range e.shards {
		// A reader that is away has what it needs of its keys, or reads them again.
		tx.withLocked(i, i+1, new(claim), func() {
			shard := tx.shard(i)
			shard.settled = c.epoch
			for db, s := range shard.spaces {
				if len(rest[db]) > 0 && rest[db][0].shard == shard {
					if rest[db][0].space == s {
						tx.evict(s, rest[db][0].changes, c.epoch)
					}
					rest[db][0].changes, rest[db] = changes{}, rest[db][1:]
				}
				if s != nil {
					tx.settleBodies(s, c.mark.NextID)
				}
			}
		})
	}
	e.tier.storing.Store(0)
}

// evict removes what has not changed again since an epoch ended.
func (tx *Tx) evict(s *space, saved changes, epoch uint32) {
	for i, o := range saved.objects {
		if i%objectsPerLock == 0 {
			warmObjects(saved.objects[i:min(i+objectsPerLock, len(saved.objects))])
		}
		if o.kind == None || o.kind.isFilter() || o.epoch != 0 {
			continue
		}
		hash := tx.engine.seed.hash(o.name()) << shardBits
		for _, view := range s.views {
			view.preserve(hash, o)
			view.forget(o)
		}
		if s.keys.Delete(hash, o.name()); o.deadline != Never {
			s.timers.remove(int(o.timer))
		}
		o.kind = None
		tx.weigh(s, o)
	}
	for _, g := range saved.names {
		hash := tx.engine.seed.hash(g.name) << shardBits
		if latest, found := s.gone.Get(hash, g.name); found && latest.epoch <= epoch {
			s.gone.Delete(hash, g.name)
		}
	}
}

// settleBodies leaves the bodies that have changed again, or moved, with only that.
func (tx *Tx) settleBodies(s *space, nextID uint64) {
	for _, o := range s.changes.objects {
		if o.body == nil || o.kind.isFilter() {
			continue
		}
		for _, view := range s.views {
			view.preserve(tx.engine.seed.hash(o.name())<<shardBits, o)
		}
		o.body = o.body.settle(nextID)
		tx.weigh(s, o)
	}
}
