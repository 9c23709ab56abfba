package engine

import (
	"math"
	"math/rand/v2"
)

// expiredPerCount is how many keys of a shard a count deletes before it takes
// the rest to be there. It keeps a count quick when very many expire at once.
const expiredPerCount = 4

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
		tx.find(o.name())
	}
	return next, count
}

// Keys visits every key of the database. It needs [Session.RunAll].
func (tx *Tx) Keys(visit keyVisitor) {
	for i := range shardCount {
		tx.page(i, 0, math.MaxInt, visit)
	}
}

// Len counts the keys of the database. When thousands of deadlines have just
// passed, it may include some expired keys. It needs [Session.RunAll].
func (tx *Tx) Len() (keys int) {
	for i := range shardCount {
		s := tx.shard(i)
		if tx.isDue(s) {
			tx.expireDue(s, expiredPerCount)
		}
		keys += s.spaces[tx.db].len()
	}
	return keys
}

func (s *space) len() int {
	if s == nil {
		return 0
	}
	return s.keys.Len()
}

// randomTries is how many expired keys RandomKey meets before it gives up on a fair choice.
const randomTries = 8

// RandomKey returns a key of the database, if it has any. Within a Run, it needs [Session.RunAll].
func (s *Session) RandomKey() (name []byte, found bool, err error) {
	var keys int
	err = s.RunAll(Read, func(tx *Tx) error {
		keys = tx.Len()
		for tries := 0; tries < randomTries && keys > 0 && !found; tries, keys = tries+1, keys-1 {
			name = tx.randomObject(keys).name()
			found = tx.Kind(name) != None
		}
		return nil
	})
	// Nearly all have expired, and finding one that has not must not hold every lock.
	for cursor := uint64(0); !found && keys > 0 && err == nil; {
		if cursor, err = s.Scan(cursor, expiredPerLock, func(key []byte, _ Kind) { name, found = key, true }); cursor == 0 {
			break
		}
	}
	return name, found, err
}

func (tx *Tx) randomObject(keys int) *object {
	for i, pick := 0, rand.IntN(keys); ; i++ {
		s := tx.shard(i).spaces[tx.db]
		if pick -= s.len(); pick < 0 {
			return s.keys.Random()
		}
	}
}

// Census is how many keys a database has, and how many of them have a deadline.
type Census struct{ Keys, Expiring int }

// Census counts every database, with few keys locked at a time, so under writes
// it is not a count at one point in time. Within a Run, it needs [Session.RunAll].
func (s *Session) Census() (all [Databases]Census, err error) {
	for i := 0; i < shardCount && err == nil; i++ {
		err = s.runShards(Read, i, i+1, func(tx *Tx) error {
			for db, s := range tx.shard(i).spaces {
				if s != nil {
					all[db].Keys, all[db].Expiring = all[db].Keys+s.len(), all[db].Expiring+len(s.timers)
				}
			}
			return nil
		})
	}
	return all, err
}
