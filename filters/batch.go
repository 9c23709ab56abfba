package filters

import (
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// chunkSize is how many items are hashed and prefetched before any is probed.
// It is the width of an itemSet.
const chunkSize = 64

// itemSet is a set of positions in the current chunk.
type itemSet uint64

func firstItems(n int) itemSet { return ^itemSet(0) >> (chunkSize - n) }

func (s itemSet) first() int    { return bits.TrailingZeros64(uint64(s)) % chunkSize }
func (s itemSet) rest() itemSet { return s & (s - 1) }

// Batch is the working memory of one caller. A reused Batch makes operations
// free of allocation. The zero value is ready, and whatever an operation
// returns or leaves here is valid until the next one.
type Batch struct {
	// Clock is read by filters with a window. With nil, their time stands still.
	Clock func() Instant
	// Admit, if set, is asked before a filter grows by so many bytes. Its error is the refusal.
	Admit func(bytes uint64) error

	journal
	refusal  error
	outcomes []Outcome
	counts   []uint64
	search   []searchNode
	one      [1][]byte // for single

	hashes  [chunkSize]uint64
	offsets [2 * chunkSize]uint64
	spots   [chunkSize]spot
	spotsIn *table // where the spots of the items that were prefetched lie
	roots   *roots // made at the first search of a filter that has grown
}

// Refusal says why the last operation refused items, or is nil.
func (b *Batch) Refusal() error { return b.refusal }

func (b *Batch) admit(bytes uint64) error {
	if b.Admit == nil {
		return nil
	}
	return b.Admit(bytes)
}

// Bytes is how much memory the batch keeps for the next operation.
func (b *Batch) Bytes() int { return cap(b.changes) + cap(b.outcomes) + 8*cap(b.counts) }

// Trim lets go of that memory. What operations have returned stays valid.
func (b *Batch) Trim() { b.journal, b.outcomes, b.counts, b.search = journal{}, nil, nil, nil }

// Absent is the result of looking n items up in no filter at all.
func (b *Batch) Absent(n int) []Outcome { return b.begin(n) }

// Zeros is the result of counting n items in no filter at all.
func (b *Batch) Zeros(n int) []uint64 {
	b.counts = slices.Grow(b.counts[:0], n)[:n]
	clear(b.counts)
	return b.counts
}

// begin starts an operation on n items, with No for each.
func (b *Batch) begin(n int) []Outcome {
	b.reset()
	b.refusal = nil
	b.outcomes = slices.Grow(b.outcomes[:0], n)[:n]
	clear(b.outcomes)
	return b.outcomes
}

// hashChunk hashes the first chunk of items into b.hashes and returns its hashes.
func (b *Batch) hashChunk(items [][]byte, seed uint64) []uint64 {
	items = items[:min(len(items), chunkSize)]
	hashes := b.hashes[:len(items)]
	b.spotsIn = nil
	for i, item := range items {
		hashes[i] = xxh3.HashSeed(item, seed)
	}
	return hashes
}

// lookUp answers for all items, given a function that finds which of the
// current chunk are absent.
func (b *Batch) lookUp(items [][]byte, seed uint64, absent func(itemSet) itemSet) []Outcome {
	out := b.begin(len(items))
	for done := 0; done < len(items); done += chunkSize {
		n := len(b.hashChunk(items[done:], seed))
		present := ^absent(firstItems(n))
		chunk := out[done : done+n]
		for i := range chunk {
			chunk[i] = Outcome(present & 1)
			present >>= 1
		}
	}
	return out
}
