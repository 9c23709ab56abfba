package engine

import (
	"bytes"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/snapshot/store"
)

const (
	// fewFetches are searched one by one.
	fewFetches = 8
	// borrowStep is how much memory a Run asks for at a time, for what it reads.
	borrowStep = 256 << 10
)

// excursion is what a Run of hybrid storage needs to read the disk.
type excursion struct {
	begun bool // it has had its turn, and must keep its keys
	away  bool // it has unlocked its shards
	claim *claim

	fetches []fetch
	index   map[fetchKey]int // of fetches, once they are many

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
	e, at := tx.engine, new(spot)
	v, all := e.tier.version.Load(), tx.fetches
	if !e.mayHold(v, db) {
		return false
	}
	for _, key := range keys {
		hash := e.seed.hash(key)
		tx.shard(shardIndex(hash))
		if e.locate(at, db, hash, key); at.o == nil && !tx.recall(at, hash) {
			all = append(all, fetch{fetchKey: fetchKey{v.Space(db), hash}, name: key, version: v.number})
		}
	}
	if len(all) == len(tx.fetches) {
		return false
	}
	tx.read(func(r *store.Reader) error {
		for i := len(tx.fetches); i < len(all); i++ {
			k, err := r.Key(all[i].Space, all[i].hash, all[i].name)
			if tx.borrow(2*keyOverhead + len(k.Name) + len(k.Small)); err == nil && k.Kind != 0 {
				all[i].o, err = e.thaw(k)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	tx.keepFetches(all)
	return true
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

// keepFetched brings a key into memory, for its first change.
func (at *spot) keepFetched() {
	at.o.marks &^= fetched
	if at.insert(); at.o.deadline != Never {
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
	if clear(tx.fetches); cap(tx.fetches) > fewFetches {
		tx.fetches = nil
	}
	tx.fetches, tx.index, tx.borrowed, tx.lent = tx.fetches[:0], nil, 0, 0
}
