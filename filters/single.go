package filters

import (
	"errors"
	"sync"
)

var batches = sync.Pool{New: func() any { return new(Batch) }}

// single runs an operation on one item.
func single(item []byte, op func(b *Batch, items [][]byte) []Outcome) (yes bool, refusal error) {
	b := batches.Get().(*Batch)
	defer batches.Put(b)
	b.one[0] = item
	outcome := op(b, b.one[:])[0]
	b.one[0] = nil
	return outcome == Yes, b.refusal
}

// Insert is [Bloom.Add] of one item, with no limit on growth. It reports whether the
// item is new. It fails for a filter with a window, which needs Add and a [Batch.Clock].
func (f *Bloom) Insert(item []byte) (isNew bool, err error) {
	if f.window != nil {
		return false, errors.New("a filter with a window takes items only in a batch with a clock")
	}
	return single(item, func(b *Batch, items [][]byte) []Outcome { return f.Add(b, items, NoLimit) })
}

// Contains is false only for an item that was never inserted.
func (f *Bloom) Contains(item []byte) bool {
	yes, _ := single(item, f.Exists) // Only an add is refused.
	return yes
}

// Insert is [Cuckoo.Add] of one item, with no limit on growth.
func (f *Cuckoo) Insert(item []byte) error {
	_, err := single(item, func(b *Batch, items [][]byte) []Outcome { return f.Add(b, items, NoLimit) })
	return err
}

// Contains is false only for an item that was never inserted, or has been removed as often.
func (f *Cuckoo) Contains(item []byte) bool {
	yes, _ := single(item, f.Exists) // Only an add is refused.
	return yes
}

// Remove is [Cuckoo.Delete] of one item, and reports whether there was a copy. Remove
// only what was inserted: any other item may take the place of one that was.
func (f *Cuckoo) Remove(item []byte) bool {
	yes, _ := single(item, f.Delete) // Only an add is refused.
	return yes
}
