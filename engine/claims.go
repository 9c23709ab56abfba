package engine

import (
	"slices"
	"sync"
)

// claim keeps a Run's keys for it while it has unlocked their shards to read the disk.
// So it holds up only those who want the same keys.
type claim struct {
	shards    []int
	hashes    []uint64 // in order, or nil for all that the shards have
	exclusive bool
	// active says that the Run has begun. Until then the claim is only a place in line.
	active, listed bool
	// A cut waits only for a Run that is halfway, with changes that it has yet to log.
	isCut, halfway bool
	done           chan struct{}
}

// claims are listed in the order in which they came, each while all its shards are locked. Whoever
// waits for one has no lock, and an active one waits for no other, so there is no deadlock.
type claims struct {
	mu   sync.Mutex
	list []*claim
}

func (c *claim) waitsFor(other *claim) bool {
	switch {
	case c.isCut:
		return other.halfway
	case !c.exclusive && !other.exclusive:
		return false
	case c.hashes == nil || other.hashes == nil:
		return intersect(c.shards, other.shards)
	}
	return intersect(c.hashes, other.hashes)
}

func intersect[T int | uint64](a, b []T) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return slices.ContainsFunc(a, func(x T) bool {
		_, found := slices.BinarySearch(b, x)
		return found
	})
}

func (tx *Tx) ownClaim() *claim {
	if tx.claim == nil {
		tx.claim = &claim{shards: tx.held, exclusive: tx.exclusive}
		for _, key := range tx.keys {
			tx.claim.hashes = append(tx.claim.hashes, tx.engine.seed.hash(key))
		}
		slices.Sort(tx.claim.hashes)
	}
	return tx.claim
}

// list needs the mu of the claims.
func (e *Engine) list(c *claim) {
	if !c.listed {
		c.listed, c.done, e.claims.list = true, make(chan struct{}), append(e.claims.list, c)
		for _, i := range c.shards {
			e.shards[i].claimed.Add(1)
		}
	}
}

// stakeClaim comes before a Run that has begun unlocks.
func (tx *Tx) stakeClaim() {
	if c, e := tx.ownClaim(), tx.engine; !c.active || !c.halfway && len(tx.record) > 0 {
		e.claims.mu.Lock()
		defer e.claims.mu.Unlock()
		e.list(c)
		c.active, c.halfway = true, len(tx.record) > 0
	}
}

// dropClaim comes before the shards are unlocked for good.
func (tx *Tx) dropClaim() {
	c, e := tx.claim, tx.engine
	tx.strayed, tx.harmless = tx.harmless && c.active, false
	if tx.claim, tx.begun = nil, false; c == nil || !c.listed {
		return
	}
	e.claims.mu.Lock()
	defer e.claims.mu.Unlock()
	i := slices.Index(e.claims.list, c)
	e.claims.list = slices.Delete(e.claims.list, i, i+1)
	for _, i := range c.shards {
		e.shards[i].claimed.Add(-1)
	}
	close(c.done)
}

// awaitTurn returns with the shards locked, once no claim stands in the way.
func (tx *Tx) awaitTurn() {
	for slices.ContainsFunc(tx.held, func(i int) bool { return tx.engine.shards[i].claimed.Load() > 0 }) {
		blocker := tx.engine.blocker(tx.ownClaim(), tx.mayPass())
		if blocker == nil {
			return
		}
		tx.unlock()
		<-blocker.done
		tx.lock(tx.exclusive)
	}
}

// blocker returns the last claim that c has to wait for, and then gives c a place in line.
func (e *Engine) blocker(c *claim, passes bool) *claim {
	e.claims.mu.Lock()
	defer e.claims.mu.Unlock()
	earlier := !c.listed
	for _, other := range slices.Backward(e.claims.list) {
		if other == c {
			earlier = true
		} else if (other.active || earlier && !passes) && c.waitsFor(other) {
			e.list(c)
			return other
		}
	}
	return nil
}

// mayPass lets a Run with no exact data go ahead of those in line, who have not begun. So a filter never
// waits for a read that they wait for. Missing keys may yet be found in another database, so
// a session that has just done that takes its turn, or the line might never move.
func (tx *Tx) mayPass() bool {
	var at spot
	var hasFilter bool
	tx.harmless = tx.keys != nil
	for i := 0; i < len(tx.keys) && tx.harmless; i++ {
		hash := tx.engine.seed.hash(tx.keys[i])
		if tx.engine.locate(&at, tx.db, hash, tx.keys[i]); at.o == nil {
			tx.recall(&at, hash)
		}
		if at.o != nil {
			tx.harmless, hasFilter = at.o.kind.isFilter(), true
		}
	}
	return tx.harmless && (hasFilter || !tx.strayed)
}
