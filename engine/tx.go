package engine

import (
	"github.com/ffkv/ffkv/filters"
)

// Tx reads and changes the keys that one [Session.Run] declared. Using any
// other key, or changing one that was declared for reading, panics.
//
// The slices that it returns are the engine's own memory. They must not be
// changed, nor be handed to an operation that changes their key. The visitors
// of fields must not use the Tx.
type Tx struct {
	engine *Engine
	db     int
	access Access

	held      []int                   // shards, in order
	holds     [shardCount / 64]uint64 // the same, as a set
	exclusive bool                    // how they are locked
	queued    bool                    // it has had to wait for one, to write
	keys      [][]byte                // that are declared, or nil for all that the shards have
	excursion

	instant  filters.Instant
	timed    bool // instant has been read under these locks, or while timeHeld
	timeHeld bool // several Runs make one operation, for which time stands still

	admission
	recount         recount
	record, scratch []byte
	batch           filters.Batch
	packed          filters.Packed
	bytesBefore     uint64 // of the hash or set that is being changed
	unsaved         int64  // bytes that the tier has yet to be told of
	outcomes        []bool
	sizes           []int // that lookUpSizes has found
}

// Select chooses the database for the session's operations from now on.
func (tx *Tx) Select(db int) error {
	if !validDatabase(db) {
		return ErrNoDatabase
	}
	tx.db = db
	return nil
}

func (tx *Tx) hold(shard int) {
	if !tx.isHeld(shard) {
		tx.holds[shard/64] |= 1 << (shard % 64)
		tx.held = append(tx.held, shard)
	}
}

func (tx *Tx) isHeld(shard int) bool { return tx.holds[uint(shard)/64]>>(uint(shard)%64)&1 != 0 }

func (tx *Tx) lock(exclusive bool) {
	tx.exclusive, tx.timed = exclusive, tx.timed && tx.timeHeld
	tx.relock()
}

func (tx *Tx) relock() {
	for _, i := range tx.held {
		switch mu := &tx.engine.shards[i].mu; {
		case !tx.exclusive:
			mu.RLock()
		case !mu.TryLock():
			tx.queued = true
			mu.Lock()
		}
	}
}

func (tx *Tx) unlock() {
	for _, i := range tx.held {
		if mu := &tx.engine.shards[i].mu; tx.exclusive {
			mu.Unlock()
		} else {
			mu.RUnlock()
		}
	}
}

// leave unlocks for good.
func (tx *Tx) leave() {
	if tx.engine.tier != nil {
		tx.endExcursions()
	}
	tx.unlock()
	for _, i := range tx.held {
		tx.holds[i/64] = 0
	}
	tx.held, tx.keys = tx.held[:0], nil
}

// withLocked has some shards to itself, also once the engine is closed. It waits
// for the Runs that are away if they conflict with a claim. fn logs nothing.
func (tx *Tx) withLocked(from, to int, c *claim, fn func()) {
	for i := from; i < to; i++ {
		tx.hold(i)
	}
	tx.lock(true)
	defer tx.leave()
	tx.claim, c.shards = c, tx.held
	tx.awaitTurn()
	fn()
}

func (e *Engine) withAllLocked(fn func()) {
	(&Tx{engine: e}).withLocked(0, shardCount, &claim{exclusive: true}, fn)
}

func (tx *Tx) require(access Access) {
	if tx.access < access {
		panic("engine: the keys were declared for less access")
	}
}

func (tx *Tx) shard(i int) *shard {
	if !tx.isHeld(i) || tx.away {
		panic("engine: key was not declared, or is used by a visitor")
	}
	return &tx.engine.shards[i]
}

// findIn deletes the key if it has expired, or hides it. It fills in a spot because copying
// one that has just been written stalls the processor. A profile must not have it inlined
// into find or findToWrite, which would then be too large to be inlined themselves.
//
//go:noinline
func (tx *Tx) findIn(at *spot, access Access, db int, key []byte) *spot {
	tx.require(access)
	if tx.lookUp(at, db, key); at.o != nil && tx.hasExpired(at.o) {
		tx.expire(at)
	}
	return at
}

// lookUp finds a key wherever it is, and does not heed its deadline.
func (tx *Tx) lookUp(at *spot, db int, key []byte) {
	hash := tx.engine.seed.hash(key)
	tx.shard(shardIndex(hash))
	for tx.engine.locate(at, db, hash, key); at.o == nil && tx.engine.tier != nil && !tx.recall(at, hash); {
		tx.fetch(db, [][]byte{key})
	}
}

// find and findToWrite are inlined, which keeps the spot on the stack.
func (tx *Tx) find(key []byte) *spot { return tx.findIn(new(spot), Read, tx.db, key) }

func (tx *Tx) findToWrite(key []byte) *spot { return tx.findIn(new(spot), Write, tx.db, key) }

// mismatch is ErrWrongType if the key holds another kind.
func (at *spot) mismatch(kind Kind) error {
	if at.o != nil && at.o.kind != kind {
		return ErrWrongType
	}
	return nil
}
