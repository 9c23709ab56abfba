package engine

import (
	"errors"
	"math/bits"
	"sync/atomic"
)

// expiredPerCount is how many timers of a shard a count works off before it takes
// the other keys to be there. It keeps a count quick when very many expire at once.
const expiredPerCount = 4

// Census is how many keys a database has, and how many of them have a deadline.
type Census struct{ Keys, Expiring int64 }

// counters are read with no lock. A Run adds to them once, just before it unlocks.
type counters [allDatabases]struct{ keys, expiring atomic.Int64 }

func (c *counters) census(db int) Census { return Census{c[db].keys.Load(), c[db].expiring.Load()} }

func (c *counters) anyExpiring() bool {
	for db := range c {
		if c[db].expiring.Load() > 0 {
			return true
		}
	}
	return false
}

// recount is what a Run has yet to add to the counters.
type recount struct {
	by      [allDatabases]Census
	changed uint32 // a bit for each database
}

func (r *recount) add(db int, keys, expiring int64) {
	r.by[db].Keys, r.by[db].Expiring, r.changed = r.by[db].Keys+keys, r.by[db].Expiring+expiring, r.changed|1<<db
}

func (r *recount) commit(c *counters) {
	for ; r.changed != 0; r.changed &= r.changed - 1 {
		db := bits.TrailingZeros32(r.changed)
		c[db].keys.Add(r.by[db].Keys)
		c[db].expiring.Add(r.by[db].Expiring)
		r.by[db] = Census{}
	}
}

func (tx *Tx) census(db int) Census {
	c, pending := tx.engine.counters.census(db), tx.recount.by[db]
	return Census{c.Keys + pending.Keys, c.Expiring + pending.Expiring}
}

// Census counts the keys of each database. Each number is from one point in
// time. When thousands of deadlines have just passed, it may include some expired
// keys. A restore's keys count once it is whole. Within a Run, it needs [Session.RunAll].
func (s *Session) Census() (all [Databases]Census, err error) {
	if s.running || s.tx.engine.counters.anyExpiring() {
		_, err = s.sweepOnce(expiredPerCount)
	}
	if err == nil {
		_, err = s.sweepStored(expiredPerCount * shardCount)
	}
	for db := range all {
		all[db] = s.tx.census(db)
	}
	if s.tx.engine.Restoring() || errors.Is(err, ErrRestoring) {
		return [Databases]Census{}, nil
	}
	s.seeAll()
	return all, err
}

// Len counts the keys of all databases, also those that have expired and are yet to be swept.
func (e *Engine) Len() (n int) {
	for db := range Databases {
		n += int(e.counters[db].keys.Load())
	}
	return n
}
