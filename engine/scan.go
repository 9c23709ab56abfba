package engine

import (
	"math"
	"math/rand/v2"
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
	for i, within := shardIndex(from), from<<shardBits; i < shardCount; i, within = i+1, 0 {
		if count > 0 {
			err = s.runShards(Read, i, i+1, func(tx *Tx) error {
				within, count = tx.page(i, within, count, visit)
				return nil
			})
			if within == 0 && err == nil {
				continue
			}
		}
		return (uint64(i)<<(64-shardBits) | within>>shardBits) >> cursorShift, err
	}
	return 0, nil
}

// cursorHash returns the hash that a cursor stands for. Any other lies past the end.
func cursorHash(cursor uint64) (hash uint64, valid bool) {
	return cursor << cursorShift, cursor>>(64-cursorShift) == 0
}

// page is [ordered.Table.Page] for a shard. It also returns what is left of count.
func (tx *Tx) page(shard int, from uint64, count int, visit keyVisitor) (next uint64, left int) {
	s := tx.shard(shard).spaces[tx.db]
	if s == nil {
		return 0, count
	}
	var expired []*object
	next = s.keys.Page(from, count, func(o *object) {
		if count--; tx.hasExpired(o) {
			expired = append(expired, o)
		} else {
			visit(o.name(), o.kind)
		}
	})
	for _, o := range expired {
		if tx.canExpire(o) {
			tx.find(o.name())
		}
	}
	return next, count
}

// Keys visits every key of the database. It needs [Session.RunAll].
func (tx *Tx) Keys(visit keyVisitor) {
	for i := range shardCount {
		tx.page(i, 0, math.MaxInt, visit)
	}
}

// RandomKey returns a key of the database, if it has any. Keys that share a
// shard are a little less likely. Within a Run, it needs [Session.RunAll].
func (s *Session) RandomKey() (name []byte, found bool, err error) {
	var hidden bool // a key has expired, and the disk has no space to log that
	for tries := 1; !found && err == nil; tries++ {
		if tries%shardCount == 0 || s.tx.census(s.tx.db).Keys == 0 {
			if census, err := s.Census(); census[s.tx.db].Keys == 0 || err != nil || hidden && tries > 32*shardCount {
				return nil, false, err
			}
		}
		i := rand.IntN(shardCount)
		err = s.runShards(Read, i, i+1, func(tx *Tx) error {
			if space := tx.shard(i).spaces[tx.db]; space != nil && space.keys.Len() > 0 {
				o := space.keys.Random()
				if name = o.name(); tx.hasExpired(o) && !tx.canExpire(o) {
					hidden = true
				} else {
					found = tx.Kind(name) != None
				}
			}
			return nil
		})
	}
	return name, found, err
}
