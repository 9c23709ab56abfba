package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/snapshot/store"
)

const (
	// fewFetches are searched one by one.
	fewFetches = 2 * PrefetchKeys
	// borrowStep is how much memory a Run asks for at a time, for what it reads.
	borrowStep = 256 << 10
)

// excursion is what a Run of hybrid storage needs to read the disk.
type excursion struct {
	begun bool // it has had its turn, and must keep its keys
	away  bool // it has unlocked its shards
	claim *claim
	// It has seemed to need no claim, and the last Run that did so needed one after all.
	harmless, strayed bool

	fetches []fetch
	index   map[fetchKey]int // of fetches, once they are many
	ahead   int              // so many come from a prefetch, and outlast a Run

	borrowed, lent int64 // bytes that it has read, and that the gauge has
}

type fetchKey struct {
	store.Space
	hash uint64
}

// fetch is a key as a version of the store has it. It holds unless memory has the
// key, or has since given it up to a later version.
type fetch struct {
	fetchKey
	name    []byte
	version uint32
	o       *object // nil if it is missing
}

// prepare reads the declared keys, and waits for those who have them. The first read comes
// with no claim: most Runs then need none, and one for a new filter waits for no line.
func (tx *Tx) prepare() (err error) {
	defer catch(&err)
	read := tx.fetch(tx.db, tx.keys)
	tx.awaitTurn()
	if tx.begun = true; read || tx.claim != nil {
		tx.fetch(tx.db, tx.keys)
	}
	return nil
}

// call runs fn, once it has any more keys that it is about to use.
func (tx *Tx) call(keys [][]byte, fn func(*Tx) error) error {
	if tx.engine.tier == nil {
		return fn(tx)
	}
	return tx.callWithStore(keys, fn)
}

func (tx *Tx) callWithStore(keys [][]byte, fn func(*Tx) error) (err error) {
	defer catch(&err)
	tx.fetch(tx.db, keys)
	return fn(tx)
}

// recall fills in a spot that memory has no key for, and reports false if that needs the disk.
func (tx *Tx) recall(at *spot, hash uint64) (known bool) {
	e := tx.engine
	if !e.mayHold(e.tier.version.Load(), at.db) {
		return true
	}
	if s := at.space(); s != nil {
		if _, gone := s.gone.Get(at.hash, at.name); gone {
			return true
		}
	}
	f := tx.lastFetch(fetchKey{e.spaceOf(at.db), hash})
	if known = f != nil && f.version >= at.shard.settled && bytes.Equal(f.name, at.name); known {
		at.o = f.o
	}
	return known
}

func (tx *Tx) lastFetch(key fetchKey) *fetch {
	if i, found := tx.index[key]; found {
		return &tx.fetches[i]
	}
	for i := len(tx.fetches) - 1; i >= 0 && tx.index == nil; i-- {
		if tx.fetches[i].fetchKey == key {
			return &tx.fetches[i]
		}
	}
	return nil
}

// fetch reads those of some declared keys that it has to, and reports whether there were any.
func (tx *Tx) fetch(db int, keys [][]byte) (read bool) {
	v, all := tx.engine.tier.version.Load(), tx.fetches
	for i := 0; i < len(keys) && tx.engine.mayHold(v, db); i++ {
		hash := tx.engine.seed.hash(keys[i])
		tx.shard(shardIndex(hash))
		all = tx.appendIfUnknown(all, v, db, hash, keys[i])
	}
	if read = len(all) > len(tx.fetches); read {
		tx.read(func(r *store.Reader) error { return tx.readFetches(r, all[len(tx.fetches):]) })
		tx.keepFetches(all)
	}
	return read
}

// fetchAhead is fetch for the keys of the next few Runs. It waits for no lock, and leaves any error to them.
func (tx *Tx) fetchAhead(db int, keys [][]byte) {
	e := tx.engine
	tx.forgetFetches(0)
	v, all := e.tier.version.Load(), tx.fetches
	for _, key := range keys {
		hash := e.seed.hash(key)
		if shard := &e.shards[shardIndex(hash)]; shard.mu.TryRLock() {
			if e.mayHold(v, db) {
				all = tx.appendIfUnknown(all, v, db, hash, key)
			}
			shard.mu.RUnlock()
		}
	}
	if len(all) > 0 && e.tier.store.Read(func(r *store.Reader) (err error) {
		defer catch(&err)
		return tx.readFetches(r, all)
	}) == nil {
		tx.fetches, tx.ahead = all, len(all)
	}
	tx.endExcursions()
}

func (tx *Tx) appendIfUnknown(all []fetch, v *storeVersion, db int, hash uint64, key []byte) []fetch {
	at := new(spot)
	if tx.engine.locate(at, db, hash, key); at.o == nil && !tx.recall(at, hash) {
		all = append(all, fetch{fetchKey: fetchKey{v.Space(db), hash}, name: key, version: v.number})
	}
	return all
}

// readFetches asks in the store's order, so that one table serves many in turn.
func (tx *Tx) readFetches(r *store.Reader, wanted []fetch) error {
	slices.SortFunc(wanted, func(a, b fetch) int { return cmp.Compare(a.hash, b.hash) })
	for i := range wanted {
		k, err := r.Key(wanted[i].Space, wanted[i].hash, wanted[i].name)
		if tx.borrow(2*keyOverhead + len(k.Name) + len(k.Small)); err == nil && k.Kind != 0 {
			wanted[i].o, err = tx.engine.thaw(k)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) keepFetches(all []fetch) {
	first := len(tx.fetches)
	if tx.fetches = all; len(all) <= fewFetches {
		return
	}
	if tx.index == nil {
		first, tx.index = 0, make(map[fetchKey]int, len(all))
	}
	for i := first; i < len(all); i++ {
		tx.index[all[i].fetchKey] = i
	}
}

// thaw makes an object of a stored key. Its body stays in the store.
func (e *Engine) thaw(k store.Key) (*object, error) {
	o, err := storedObject(k)
	if err != nil {
		return nil, err
	}
	o.deadline, o.marks = Time(k.Deadline), stored|fetched
	switch identity := (bodyIdentity{k.Body, true}); {
	case k.Body == 0:
	case o.kind == String:
		o.body = &longString{bodyIdentity: identity, from: int(k.Length), saved: int(k.Length)}
	default:
		o.body = &storedFields{bodyIdentity: identity, seed: e.seed, count: int(k.Length), size: k.Size}
	}
	return o, nil
}

// assumeSmall stands in for the fetch of a key whose small value is about to be replaced.
func (tx *Tx) assumeSmall(key []byte) {
	if e := tx.engine; e.tier != nil {
		if all := tx.appendIfUnknown(tx.fetches, e.tier.version.Load(), tx.db, e.seed.hash(key), key); len(all) > len(tx.fetches) {
			o := newObject(key, String, 0)
			o.marks, all[len(all)-1].o = stored|fetched, o
			tx.keepFetches(all)
		}
	}
}

// keepFetched brings a key into memory, for its first change.
func (tx *Tx) keepFetched(at *spot) {
	at.o.marks &^= fetched
	if tx.insert(at); at.o.deadline != Never {
		at.space().timers.add(timer{at.o.deadline, at.o})
		at.shard.noteDeadline(at.o.deadline)
	}
}

// read unlocks the shards meanwhile, unless the Run has all their keys.
func (tx *Tx) read(fn func(*store.Reader) error) {
	if tx.keys != nil && !tx.away {
		if tx.begun {
			tx.stakeClaim()
		}
		tx.unlock()
		tx.away, tx.timed = true, tx.timed && tx.begun
		defer func() {
			tx.away = false
			tx.relock()
		}()
	}
	abortOn(tx.engine.tier.read(fn))
}

// borrow is for memory that the Run has until it ends.
func (tx *Tx) borrow(bytes int) {
	if tx.borrowed += int64(bytes); tx.borrowed-tx.lent >= borrowStep && tx.governed {
		abortOn(tx.engine.memory.Check(memory.Work, tx.borrowed-tx.lent))
		tx.engine.memory.Add(memory.Work, tx.borrowed-tx.lent)
		tx.lent = tx.borrowed
	}
}

// endExcursions comes before the shards are unlocked for good.
func (tx *Tx) endExcursions() {
	tx.dropClaim()
	tx.engine.memory.Add(memory.Work, -tx.lent)
	tx.borrowed, tx.lent = 0, 0
	tx.forgetFetches(tx.ahead)
}

// forgetFetches keeps the first so many.
func (tx *Tx) forgetFetches(kept int) {
	if clear(tx.fetches[kept:]); cap(tx.fetches) > 2*fewFetches {
		tx.fetches = slices.Clone(tx.fetches[:kept])
	}
	tx.fetches, tx.index, tx.ahead = tx.fetches[:kept], nil, kept
}
