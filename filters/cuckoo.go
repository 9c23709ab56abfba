package filters

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
)

// CuckooParams describes a Cuckoo filter to make.
type CuckooParams struct {
	// ErrorRate is the ceiling on false positives, at any fill and after any growth.
	ErrorRate float64
	// FingerprintBytes, unless it is 0, takes the place of ErrorRate, which is then
	// the one at which the first table has fingerprints of that size.
	FingerprintBytes int64
	// Capacity is how many items fit before the filter grows.
	Capacity int64
	// BucketSize is the number of fingerprints in a bucket, 1 to 255.
	BucketSize int64
	// MaxIterations is how many buckets an insert into a table at its capacity
	// may visit before the filter grows, 1 to 65535.
	MaxIterations int64
	// Expansion is each new table's size relative to the last, rounded up to a
	// power of two. With 0 the filter refuses items once it is full.
	Expansion int64
	// Seed selects the hash function. With nil it is random, so that one
	// filter's false positives say nothing about another's.
	Seed *uint64
}

// DefaultCuckooParams describes the filter that a first add makes.
func DefaultCuckooParams() CuckooParams {
	return CuckooParams{ErrorRate: 0.002, Capacity: 1024, BucketSize: 2, MaxIterations: 20, Expansion: 2}
}

// Validate names the first parameter that is out of range.
func (p CuckooParams) Validate() error {
	err := cmp.Or(
		checkRange("bucket size", p.BucketSize, 1, math.MaxUint8),
		checkRange("max iterations", p.MaxIterations, 1, math.MaxUint16),
		checkRange("expansion", p.Expansion, 0, MaxExpansion),
	)
	if err == nil && p.Capacity < 2*p.BucketSize {
		return fmt.Errorf("capacity must be at least %d, twice the bucket size", 2*p.BucketSize)
	}
	if err == nil {
		_, err = p.rate()
	}
	return err
}

// Cuckoo is a scalable Cuckoo filter: a multiset of fingerprints, in tables
// that grow in size and in fingerprint width.
type Cuckoo struct {
	tables        []*table
	seed          uint64
	rate          float64
	capacity      uint64 // of the first table
	baseBuckets   uint64 // of the first table
	bucketSize    uint64
	expansion     uint64
	maxIterations int
	deleted       uint64
	refused       uint64 // not stored
	discards
}

// NewCuckoo makes an empty filter if its arrays take at most limit bytes. Each add has its own limit on growth.
func NewCuckoo(p CuckooParams, limit uint64) (*Cuckoo, error) {
	f, err := p.outline(limit)
	if err == nil {
		f.tables[0].slots, err = newArray(f.Bytes())
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// outline is the filter that p describes, without its memory.
func (p CuckooParams) outline(limit uint64) (*Cuckoo, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	rate, _ := p.rate() // It is valid.
	f := &Cuckoo{
		seed: chooseSeed(p.Seed), rate: rate, capacity: uint64(p.Capacity),
		bucketSize: uint64(p.BucketSize), maxIterations: int(p.MaxIterations),
	}
	if p.Expansion > 0 {
		f.expansion = 1 << bits.Len64(uint64(p.Expansion-1))
	}
	f.baseBuckets = uint64(min(firstBuckets(float64(p.Capacity), f.bucketSize), math.MaxInt64))
	plan, err := f.planTable(0, limit)
	if err != nil {
		return nil, err
	}
	f.tables = []*table{f.newTable(plan.Shift, plan.Width)}
	return f, nil
}

// Exists implements [Filter].
func (f *Cuckoo) Exists(b *Batch, items [][]byte) []Outcome {
	return b.lookUp(items, f.seed, func(chunk itemSet) itemSet {
		s := finder{Batch: b, n: bits.Len64(uint64(chunk))}
		chunk &^= f.newest().present(b, chunk)
		for i := len(f.tables) - 2; i >= 0 && chunk != 0; i-- {
			chunk &^= s.in(f.tables[i], chunk)
		}
		return chunk
	})
}

// Count returns how often each item may have been added and not deleted. It
// never underestimates.
func (f *Cuckoo) Count(b *Batch, items [][]byte) []uint64 {
	counts := b.Zeros(len(items))
	for done := 0; done < len(items); done += chunkSize {
		for i := range f.prefetchChunk(b, items[done:]) {
			for _, t := range f.tables {
				counts[done+i] += t.count(t.spotOf(b, i))
			}
		}
	}
	return counts
}

// Delete removes one copy of each item, and answers No where there was none.
// Deleting an item that was never added can remove another's fingerprint.
func (f *Cuckoo) Delete(b *Batch, items [][]byte) []Outcome {
	out, before := b.begin(len(items)), f.deleted
	for done := 0; done < len(items); done += chunkSize {
		for i := range f.prefetchChunk(b, items[done:]) {
			// Newest first: whoever owns a match there also matches this item's
			// own copy in an older table, but not the other way round.
			for n := len(f.tables) - 1; n >= 0; n-- {
				if t := f.tables[n]; t.remove(b, t.spotOf(b, i)) {
					out[done+i] = Yes
					f.deleted++
					break
				}
			}
		}
	}
	if f.deleted != before {
		b.single(opCuckooDeleted, 0, f.deleted)
	}
	return out
}

// prefetchChunk readies the first chunk of items for spotOf and returns its length.
func (f *Cuckoo) prefetchChunk(b *Batch, items [][]byte) int {
	n := len(b.hashChunk(items, f.seed))
	prefetchTables(b, f.tables, firstItems(n))
	return n
}

func prefetchTables(b *Batch, tables []*table, items itemSet) {
	for _, t := range tables {
		t.prefetch(b, items)
		t.prefetchRepeats(b, items)
	}
}

// spotOf locates item i of the chunk. The spots in the table that was
// prefetched last are still at hand.
func (t *table) spotOf(b *Batch, i int) spot {
	if t == b.spotsIn {
		return b.spots[i]
	}
	return t.locate(b.hashes[i])
}

func (f *Cuckoo) newest() *table { return f.tables[len(f.tables)-1] }

func (f *Cuckoo) addTable(plan tableHeader) (err error) {
	t := f.newTable(plan.Shift, plan.Width)
	if t.slots, err = newArray(t.arraySize()); err == nil {
		f.tables = append(f.tables, t)
	}
	return err
}

// Kind implements [Filter].
func (f *Cuckoo) Kind() Kind { return KindCuckoo }

// Release implements [Filter].
func (f *Cuckoo) Release() { release(f) }

// Bytes implements [Filter].
func (f *Cuckoo) Bytes() (total uint64) {
	for _, t := range f.tables {
		total += t.arraySize() + t.overflow.cells.size() + t.counters.nibbles.size()
	}
	return total
}
