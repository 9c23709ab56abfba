package engine

import (
	"math"
	"math/rand/v2"
	"slices"
)

// keyVisitor may keep a name, whose bytes never change.
type keyVisitor = func(name []byte, kind Kind)

// Scan visits about count keys from a cursor on, and returns the cursor for the
// next. A scan starts and ends at 0. It visits once each key that is there
// throughout, and locks few at a time. Within a Run, it needs [Session.RunAll].
func (s *Session) Scan(cursor uint64, count int, visit keyVisitor) (next uint64, err error) {
	from, valid := cursorHash(cursor)
	if !valid {
		return 0, nil
	}
	next, err = s.scan(from, count, visit, s.tx.engine.tier != nil)
	return next >> cursorShift, err
}

// scan goes by hashes. It passes over the keys that are only in the store, unless asked.
func (s *Session) scan(from uint64, count int, visit keyVisitor, withStored bool) (next uint64, err error) {
	var stored storedNames
	if tx := &s.tx; !s.running {
		tx.timed, tx.timeHeld = false, !withStored
		defer func() { tx.timeHeld = false }()
	}
	for more := count > 0; more && err == nil; {
		if withStored && !stored.covers(from) {
			if err = stored.read(&s.tx, from, count); err != nil {
				break
			}
		}
		i := shardIndex(from)
		err = s.runShards(Read, i, i+1, func(tx *Tx) error {
			if !withStored || !stored.forgetIfStale(tx.shard(i)) {
				from, count = tx.scanShard(from, count, &stored, visit)
				more = from != 0 && count > 0
			}
			return nil
		})
		if more && err == nil && !withStored {
			from = s.skipEmptyShards(from)
			more = from != 0
		}
	}
	if err == nil {
		_, err = s.expireStored(s.tx.db, stored.expired)
	}
	return from, err
}

// skipEmptyShards moves a cursor on to a shard that has keys. It returns 0 if there is none.
func (s *Session) skipEmptyShards(from uint64) (next uint64) {
	i := s.tx.engine.occupied[s.tx.db].next(shardIndex(from))
	if i == shardIndex(from) {
		return from
	}
	s.seeAll() // What has emptied them may not be durable yet.
	return uint64(i) << (64 - shardBits)
}

// scanShard goes as far as the shard, the count and the stored names do. It also returns what is left of count.
func (tx *Tx) scanShard(from uint64, count int, stored *storedNames, visit keyVisitor) (next uint64, left int) {
	i := shardIndex(from)
	if next, left = tx.page(i, from<<shardBits, stored.endIn(tx, from, count), count, visit); next == 0 {
		next = uint64(i+1) << (64 - shardBits)
	} else {
		next = uint64(i)<<(64-shardBits) | next>>shardBits
	}
	return next, left - stored.visitBefore(tx, next, visit)
}

// cursorHash returns the hash that a cursor stands for. Any other lies past the end.
func cursorHash(cursor uint64) (hash uint64, valid bool) {
	return cursor << cursorShift, cursor>>(64-cursorShift) == 0
}

// page is [ordered.Table.Page] for what a shard has in memory, up to an end unless that is 0.
// It also returns what is left of count.
func (tx *Tx) page(shard int, from, end uint64, count int, visit keyVisitor) (next uint64, left int) {
	s := tx.shard(shard).spaces[tx.db]
	if s == nil || s.keys.Len() == 0 {
		if !tx.exclusive { // Otherwise this Run may have emptied it, and not be done.
			tx.engine.occupied[tx.db].unset(shard)
		}
		return end, count
	}
	var expired []*object
	last := from
	for hash, o := range s.keys.From(from) {
		if end != 0 && hash >= end {
			break
		} else if count <= 0 && hash != last {
			end = hash
			break
		}
		if last, count = hash, count-1; tx.hasExpired(o) {
			expired = append(expired, o)
		} else {
			visit(o.name(), o.kind)
		}
	}
	for _, o := range expired {
		if tx.canExpire(o) {
			tx.find(o.name())
		}
	}
	return end, count
}

// Keys visits every key of the database. It needs [Session.RunAll].
func (tx *Tx) Keys(visit keyVisitor) {
	var stored storedNames
	for from, more := uint64(0), true; more; more = from != 0 {
		if tx.engine.tier != nil && !stored.covers(from) {
			abortOn(stored.read(tx, from, namesPerRead))
		}
		from, _ = tx.scanShard(from, math.MaxInt, &stored, visit)
	}
	for _, name := range stored.expired {
		tx.findIn(new(spot), Read, tx.db, name)
	}
}

// Keys is [Tx.Keys] with no key locked while it reads the disk.
func (s *Session) Keys(visit keyVisitor) (err error) {
	e := s.tx.engine
	if e.tier == nil && !s.running {
		if done, err := s.keysOfOccupied(visit); done || err != nil {
			return err
		}
	}
	if e.tier == nil || s.running {
		return s.RunAll(Read, func(tx *Tx) error {
			tx.Keys(visit)
			return nil
		})
	}
	var pinned *pin
	var stored *storeView
	var now Time
	defer func() { pinned.release() }()
	err = s.RunAll(Freeze, func(tx *Tx) error {
		for i := range shardCount {
			tx.page(i, 0, 0, math.MaxInt, visit)
		}
		if pinned = e.pin(); pinned != nil {
			stored, now = tx.viewStore(tx.db, pinned, nil), tx.Now()
		}
		return nil
	})
	if err != nil || stored == nil {
		return err
	}
	expired, err := stored.visitLive(now, visit)
	if err == nil {
		_, err = s.expireStored(s.tx.db, expired)
	}
	return err
}

// keysOfOccupied locks only the shards that may have keys. It visits none if another has got one meanwhile.
func (s *Session) keysOfOccupied(visit keyVisitor) (done bool, err error) {
	tx := &s.tx
	tx.hold(0) // A Run with no shard would not notice that the engine is closed.
	for i := range tx.engine.occupied[tx.db].all {
		tx.hold(i)
	}
	err = s.runHeld(Read, nil, func(tx *Tx) error {
		left := tx.census(tx.db).Keys
		for _, i := range tx.held {
			if space := tx.shard(i).spaces[tx.db]; space != nil {
				left -= int64(space.keys.Len())
			}
		}
		if done = left == 0; done {
			for _, i := range tx.held {
				tx.page(i, 0, 0, math.MaxInt, visit)
			}
		}
		return nil
	})
	s.seeAll() // What has emptied the others may not be durable yet.
	return done, err
}

// RandomKey returns a key of the database, if it has any. Not all are equally
// likely. Within a Run, it needs [Session.RunAll].
func (s *Session) RandomKey() (name []byte, found bool, err error) {
	const among, tries = 8, 4
	if s.tx.engine.Restoring() {
		return nil, false, ErrRestoring
	}
	names := make([][]byte, 0, among)
	keep := func(name []byte, _ Kind) { names = append(names, name) }
	// A key that keeps moving can slip past a scan.
	for try := 0; try < tries && len(names) == 0 && err == nil; try++ {
		if try > 0 || s.tx.engine.tier != nil { // Looking is cheaper than counting, unless that reads the disk.
			if census, err := s.Census(); census[s.tx.db].Keys == 0 || err != nil {
				return nil, false, err
			}
		}
		// It goes on to the end, and then once from the start, until it has enough.
		from := rand.Uint64() >> cursorShift << cursorShift
		for ends := 0; ends < 2 && len(names) < among && err == nil; {
			if from, err = s.scan(from, among-len(names), keep, s.tx.engine.tier != nil); from == 0 {
				ends++
			}
			if ends > 0 { // It may have come to the same keys again.
				slices.SortFunc(names, slices.Compare)
			}
		}
	}
	if names = slices.CompactFunc(names, slices.Equal); len(names) == 0 || err != nil {
		return nil, false, err
	}
	return names[rand.IntN(len(names))], true, nil
}
