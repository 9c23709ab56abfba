// Package filters implements scalable Bloom and Cuckoo filters and their sizing.
// A filter's error rate is a ceiling at any fill and after any growth, and the
// capacity that it was made for always fits.
//
// # Use
//
// Start from [DefaultBloomParams] or [DefaultCuckooParams], and make a filter with
// [NewBloom] or [NewCuckoo]. Insert, Contains and Remove take one item. Call Release
// when you are done, since a large filter lives outside the Go heap. Reads may run
// in parallel; a write needs the filter to itself.
//
// # Batches
//
// Add, Exists, Count and Delete take many items, and are several times as fast. They
// need a [Batch] for each goroutine, which lends them scratch space and collects
// their changes in a form that [Filter.Apply] repeats exactly.
//
// # Storing a filter
//
// A filter is a small header and a list of byte arrays. [Freeze], which counts as a
// write, gives a point-in-time [View] of them that needs no lock, and a [Builder] turns
// one back into a filter. docs/formats.md specifies the hashing, arrays, headers and changes.
package filters

import "math"

// Kind tells the filter types apart. The values are stored.
type Kind uint8

// The filter types.
const (
	KindBloom  Kind = 1
	KindCuckoo Kind = 2
)

func (k Kind) String() string {
	switch k {
	case KindBloom:
		return "Bloom"
	case KindCuckoo:
		return "Cuckoo"
	}
	return "unknown"
}

// Bounds that hold for every filter, whatever limit the caller passes.
const (
	// MaxBytes is the most that one filter's arrays can take.
	MaxBytes = 128 << 30
	// MaxSubFilters bounds a Bloom filter's layers and a Cuckoo filter's tables.
	MaxSubFilters = 1024
	// MaxExpansion is the largest growth factor.
	MaxExpansion = 32768
	// NoLimit, passed as a size limit, leaves only MaxBytes.
	NoLimit = math.MaxUint64
)

// Filter is what [Bloom] and [Cuckoo] have in common.
type Filter interface {
	Kind() Kind
	// Bytes is the size of the filter's arrays.
	Bytes() uint64
	// Exists answers Yes for each item that may be present, and No for the rest.
	Exists(b *Batch, items [][]byte) []Outcome
	// Stats reports how the filter is doing, given the limit that its adds will have.
	Stats(b *Batch, limit uint64) Stats
	// NearLimit reports whether the filter holds nine tenths of all that it ever can,
	// given that limit. It is much quicker than Stats.
	NearLimit(b *Batch, limit uint64) bool
	// AppendHeader appends everything about the filter but its arrays' contents.
	AppendHeader(dst []byte) []byte
	// Apply repeats the [Batch.Changes] of an operation on a filter in the state
	// that the operation found. It makes no choice and obeys no limit.
	Apply(b *Batch, changes []byte) error
	// Release frees the arrays, which may live outside the Go heap. The filter
	// must not be used again; open views stay valid.
	Release()

	// arrays lists the filter's arrays in their stored order.
	arrays() []*array
	// takeDiscarded lists the arrays that were replaced or dropped since the
	// last call or, with again, since the one before.
	takeDiscarded(again bool) []int
	// check compares arrays from outside with what the header says of them.
	check() error
}

// Outcome is an operation's answer for one item.
type Outcome int8

// The outcomes. Their values are those of the Redis replies.
const (
	// Refused means that the item was not added; [Batch.Refusal] says why.
	Refused Outcome = -1
	No      Outcome = 0
	Yes     Outcome = 1
)

func release(f Filter) {
	for _, a := range f.arrays() {
		a.release()
	}
}
