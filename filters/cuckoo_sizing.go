package filters

import (
	"fmt"
	"math"
	"math/bits"
)

const (
	// The first table's fingerprints, the core of all others, have minWidth to
	// maxWidth bits. The widest still lies within one 8-byte load at any offset.
	minWidth            = 8
	maxWidth            = 56
	maxFingerprintBytes = 4
	// maxBuckets lets an overflow entry name a bucket pair in 32 bits.
	maxBuckets = 1 << 33
	// firstTableShare of the error rate makes the default 12 bits wide.
	firstTableShare = 0.5
)

// designLoad is the fill at which a table holds its capacity. It is far enough
// under the fill at which inserts start to fail that the stash takes the rest.
func designLoad(bucketSize uint64) float64 {
	switch bucketSize {
	case 1:
		return 0.40
	case 2:
		return 0.81
	case 3:
		return 0.88
	}
	return 0.93
}

// firstBuckets is even, so that an item's two buckets always differ.
func firstBuckets(capacity float64, bucketSize uint64) float64 {
	return 2 * math.Ceil(capacity/designLoad(bucketSize)/float64(2*bucketSize))
}

// tableBytes includes padding for an 8-byte load at the last slot.
func tableBytes(slots float64, width uint8) float64 {
	return math.Ceil(slots*float64(width)/8) + 8
}

// coreWidth is the width that all tables share, given that of the next.
func (f *Cuckoo) coreWidth(next uint8) uint8 {
	if len(f.tables) == 0 {
		return next
	}
	return f.tables[0].width
}

// fingerprints is how many there are of a width, given that a core is never zero.
func fingerprints(core, width uint8) float64 { return float64((uint64(1)<<core - 1) << (width - core)) }

// rate is the ceiling that p asks for, given a sound bucket size and expansion.
func (p CuckooParams) rate() (float64, error) {
	bytes := p.FingerprintBytes
	if bytes == 0 {
		return p.ErrorRate, checkRate(p.ErrorRate)
	}
	if err := checkRange("fingerprint size", bytes, 1, maxFingerprintBytes); err != nil {
		return 0, err
	}
	width := uint8(8 * bytes)
	full := float64(2*p.BucketSize) / fingerprints(width, width)
	rate := ceilingFor(full / firstShare(firstTableShare, uint64(p.Expansion)))
	if rate >= 1 {
		return 0, fmt.Errorf("fingerprint size %d is too small for bucket size %d: no error rate could be promised", bytes, p.BucketSize)
	}
	return rate, nil
}

// nextWidth is the narrowest fingerprint that keeps the next table within its
// part of the error rate even with every slot taken.
func (f *Cuckoo) nextWidth() (uint8, error) {
	need := float64(2*f.bucketSize) / subFilterRate(f.rate, firstShare(firstTableShare, f.expansion), len(f.tables))
	width := uint8(minWidth)
	if len(f.tables) > 0 {
		width = f.newest().width // An imported table may be wider than it need be.
	}
	for ; width <= maxWidth; width++ {
		if fingerprints(f.coreWidth(width), width) >= need {
			return width, nil
		}
	}
	return 0, ErrRateUnreachable
}

// planTable sizes the next table, with 2^shift times the first one's buckets.
func (f *Cuckoo) planTable(shift uint8, limit uint64) (tableHeader, error) {
	width, err := f.nextWidth()
	if err != nil {
		return tableHeader{}, err
	}
	buckets := math.Ldexp(float64(f.baseBuckets), int(shift))
	slots := buckets * float64(f.bucketSize)
	need := float64(f.Bytes()) + tableBytes(slots, width)
	if buckets <= maxBuckets {
		need += float64(f.newTable(shift, width).allowance())
	}
	if err := checkSize(need, limit); err != nil {
		return tableHeader{}, err
	}
	if buckets > maxBuckets {
		return tableHeader{}, ErrBucketLimit
	}
	for _, t := range f.tables {
		slots += float64(t.slotCount())
	}
	return tableHeader{Shift: shift, Width: width}, checkHashSpace(slots, f.rate)
}

// rateWith is the table's exact false positive rate when it has so many entries.
func (t *table) rateWith(entries uint64) float64 {
	return float64(entries) / float64(t.buckets/2) / fingerprints(t.coreWidth, t.width)
}

// collisions is how many of the items that fill t are counted as repeats, because
// they are false positives of t or of older tables with that rate.
func (t *table) collisions(olderRate float64) float64 {
	return float64(t.capacity) * (olderRate + t.rateWith(t.capacity)/2)
}

// allowance is what a new table may come to need even if no item is repeated: for
// the stash, and for collisions. It is allocated on demand, but it must fit then.
func (t *table) allowance() uint64 {
	mean := t.collisions(0)
	entries := uint64(mean+6*math.Sqrt(mean)) + maxStashed + maxStashed/2
	// If counters do not fit, the overflow goes on growing.
	return min(t.repeatBytes(entries), cellsFor(entries)*overflowEntrySize)
}

// repeatBytes is about what t takes for so many repeated items; see useCounters.
func (t *table) repeatBytes(items uint64) uint64 {
	overflow := cellsFor(items) * overflowEntrySize
	last := max(uint64(1)<<bits.Len64(t.counterBytes()/counterRatio), cellsFor(2*maxStashed)*overflowEntrySize)
	if overflow > last {
		return last + t.counterBytes()
	}
	return overflow
}

// planGrowth takes the largest power of two, up to the expansion, that fits.
// A table can never be smaller than the one before it.
func (f *Cuckoo) planGrowth(limit uint64) (plan tableHeader, err error) {
	if f.expansion == 0 {
		return plan, ErrNoExpansion
	}
	if len(f.tables) == MaxSubFilters {
		return plan, subFilterLimit(MaxSubFilters)
	}
	for step := bits.TrailingZeros64(f.expansion); step >= 0; step-- {
		if plan, err = f.planTable(f.newest().shift+uint8(step), limit); err == nil {
			break
		}
	}
	return plan, err
}
