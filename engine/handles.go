package engine

import (
	"cmp"

	"github.com/ffkv/ffkv/filters"
)

// filterKey runs operations on one item, each as its own [Engine.Do].
type filterKey struct {
	engine *Engine
	key    []byte
	kind   filters.Kind
}

func (k filterKey) do(access Access, fn func(tx *Tx) error) error {
	return k.engine.Do(access, [][]byte{k.key}, fn)
}

func (k filterKey) single(access Access, item []byte, op func(tx *Tx, items [][]byte) ([]filters.Outcome, error)) (yes bool, err error) {
	err = k.do(access, func(tx *Tx) error {
		outcomes, err := op(tx, [][]byte{item})
		yes = err == nil && outcomes[0] == filters.Yes
		return cmp.Or(err, tx.Refusal())
	})
	return yes && err == nil, err
}

// Contains is false only for an item that the filter does not hold. A missing filter holds nothing.
func (k filterKey) Contains(item []byte) (bool, error) {
	return k.single(Read, item, func(tx *Tx, items [][]byte) ([]filters.Outcome, error) { return tx.MayContain(k.key, k.kind, items) })
}

// BloomKey is the key of a Bloom filter in database 0. Its methods may be called concurrently.
type BloomKey struct{ filterKey }

// Bloom names a key, which need not exist yet.
func (e *Engine) Bloom(key string) BloomKey {
	return BloomKey{filterKey{e, []byte(key), filters.KindBloom}}
}

// Reserve makes an empty filter, or fails with [ErrExists].
func (k BloomKey) Reserve(p filters.BloomParams) error {
	return k.do(Write, func(tx *Tx) error { return tx.BloomReserve(k.key, p) })
}

// Insert reports whether the item is new. It makes a missing filter with the defaults.
func (k BloomKey) Insert(item []byte) (isNew bool, err error) {
	return k.single(Write, item, func(tx *Tx, items [][]byte) ([]filters.Outcome, error) {
		return tx.BloomAdd(k.key, items, new(filters.DefaultBloomParams()))
	})
}

// CuckooKey is the key of a Cuckoo filter in database 0. Its methods may be called concurrently.
type CuckooKey struct{ filterKey }

// Cuckoo names a key, which need not exist yet.
func (e *Engine) Cuckoo(key string) CuckooKey {
	return CuckooKey{filterKey{e, []byte(key), filters.KindCuckoo}}
}

// Reserve makes an empty filter, or fails with [ErrExists].
func (k CuckooKey) Reserve(p filters.CuckooParams) error {
	return k.do(Write, func(tx *Tx) error { return tx.CuckooReserve(k.key, p) })
}

// Insert adds one more copy of the item. It makes a missing filter with the defaults.
func (k CuckooKey) Insert(item []byte) error {
	_, err := k.single(Write, item, func(tx *Tx, items [][]byte) ([]filters.Outcome, error) {
		return tx.CuckooAdd(k.key, items, false, new(filters.DefaultCuckooParams()))
	})
	return err
}

// Remove is as [filters.Cuckoo.Remove]. A missing filter is [ErrNotFound].
func (k CuckooKey) Remove(item []byte) (bool, error) {
	return k.single(Write, item, func(tx *Tx, items [][]byte) ([]filters.Outcome, error) { return tx.CuckooDelete(k.key, items) })
}
