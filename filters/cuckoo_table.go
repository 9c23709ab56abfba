package filters

import "math/bits"

// table is one sub-filter of a Cuckoo filter: fingerprints packed end to end,
// where zero is a free slot. An overflow and counters hold the copies that have
// no slot.
//
// Deleting after growth is safe only if two items that collide in a newer
// table collide in every older one. So a newer table's buckets, reduced modulo
// an older table's count, are that table's, and its fingerprints extend the
// older ones. locate and alternate keep both rules.
type table struct {
	slots    array
	overflow overflow
	counters counters
	index    int // among the filter's tables

	capacity uint64
	filled   uint64 // slots that are not free

	baseBuckets, buckets, bucketSize uint64
	shift                            uint8 // buckets is baseBuckets << shift
	width, coreWidth                 uint8
	shiftMask, widthMask, coreMask   uint64

	// A bucket is read in words of lanes fingerprints, which are compared at once.
	lanes, wordBits, bucketBits uint64
	laneOnes, laneLow, laneHigh uint64 // each lane's lowest bit, all but its top bit, its top bit
	laneDivisor                 uint64 // 2^16/width, rounded up

	// The lengths of a slot number and a fingerprint in a change.
	slotBytes, widthBytes int
}

// spot is where an item belongs in one table.
type spot struct {
	bucket, other, fingerprint uint64
}

// site is a spot with a free slot of its buckets, or noSlot.
type site struct {
	spot
	vacancy uint64
}

const noSlot = ^uint64(0)

// A table's arrays, in their stored order.
const (
	slotArray = iota
	overflowArray
	counterArray
	arraysPerTable
)

func (t *table) arrays() [arraysPerTable]*array {
	return [...]*array{slotArray: &t.slots, overflowArray: &t.overflow.cells, counterArray: &t.counters.nibbles}
}

func (t *table) arrayIndex(which int) int { return t.index*arraysPerTable + which }

// newTable works out the geometry of the filter's next table. It has no memory yet.
func (f *Cuckoo) newTable(shift, width uint8) *table {
	t := &table{
		index: len(f.tables), capacity: f.capacity << shift,
		baseBuckets: f.baseBuckets, buckets: f.baseBuckets << shift, bucketSize: f.bucketSize,
		shift: shift, width: width, coreWidth: f.coreWidth(width),
	}
	t.shiftMask, t.widthMask, t.coreMask = 1<<shift-1, 1<<width-1, 1<<t.coreWidth-1

	w := uint64(width)
	for t.lanes = maxWidth / w; t.bucketSize%t.lanes != 0; {
		t.lanes--
	}
	for lane := range t.lanes {
		t.laneOnes |= 1 << (lane * w)
	}
	t.laneHigh = t.laneOnes << (w - 1)
	t.laneLow = t.laneHigh - t.laneOnes
	t.wordBits, t.bucketBits, t.laneDivisor = t.lanes*w, t.bucketSize*w, (1<<16+w-1)/w
	t.slotBytes, t.widthBytes = (bits.Len64(t.slotCount())+7)/8, (int(width)+7)/8
	return t
}

func (t *table) slotCount() uint64 { return t.buckets * t.bucketSize }
func (t *table) arraySize() uint64 { return uint64(tableBytes(float64(t.slotCount()), t.width)) }

// copies counts every add that the table holds.
func (t *table) copies() uint64 { return t.filled + t.overflow.copies + t.counters.total }

// entries counts what can cause a false positive. Repeats cannot.
func (t *table) entries() uint64 { return t.filled + t.overflow.stashed }

// room is how many more entries the table takes within its capacity.
func (t *table) room() uint64 { return t.capacity - min(t.capacity, t.entries()) }

// ladder is a number that nests: modulo the buckets of one table, it is the same in every later one.
type ladder struct{ base, steps uint64 }

func (t *table) climb(l ladder) uint64 { return l.base + t.baseBuckets*(l.steps&t.shiftMask) }

func (t *table) offsetOf(fingerprint uint64) ladder {
	x := remix(fingerprint&t.coreMask, 1)
	return ladder{scale(x, t.baseBuckets) | 1, x}
}

func (t *table) coreOf(hash uint64) (core, extension uint64) {
	x := remix(hash, 0)
	return 1 + scale(x, t.coreMask), x << (t.coreWidth % 64)
}

func (t *table) bucketOf(hash uint64) ladder { return ladder{scale(hash, t.baseBuckets), hash} }

func (t *table) locate(hash uint64) spot {
	core, extension := t.coreOf(hash)
	bucket, fingerprint := t.climb(t.bucketOf(hash)), core|extension&t.widthMask
	return spot{bucket, t.mirror(bucket, t.offsetOf(fingerprint)), fingerprint}
}

// alternate maps either of a fingerprint's buckets to the other.
func (t *table) alternate(bucket, fingerprint uint64) uint64 {
	return t.mirror(bucket, t.offsetOf(fingerprint))
}

// mirror makes two buckets add up to an odd offset modulo an even count, so one is even and one is odd.
func (t *table) mirror(bucket uint64, offset ladder) uint64 {
	other := t.climb(offset) - bucket
	return other + t.buckets&uint64(int64(other)>>63)
}

// spotAt is the spot of a fingerprint that belongs in bucket.
func (t *table) spotAt(bucket, fingerprint uint64) spot {
	return spot{bucket, t.alternate(bucket, fingerprint), fingerprint}
}

// narrow maps a spot in a newer table to the same items' spot in t.
func (t *table) narrow(s spot) spot {
	return spot{s.bucket % t.buckets, s.other % t.buckets, s.fingerprint & t.widthMask}
}

// prefetch leaves the items' spots in b.spots.
func (t *table) prefetch(b *Batch, items itemSet) {
	b.spotsIn = t
	n := 0
	for ; items != 0; items, n = items.rest(), n+2 {
		i := items.first()
		s := t.locate(b.hashes[i])
		b.spots[i] = s
		b.offsets[n], b.offsets[n+1] = s.bucket*t.bucketBits/8, s.other*t.bucketBits/8
	}
	prefetch(t.slots.data, b.offsets[:n])
}

// nonZero is 1 or 0, without a branch. x is below 2^63.
func nonZero(x uint64) uint64 { return -x >> 63 }

func (t *table) word(bit uint64) uint64 { return le.Uint64(t.slots.data[bit/8:]) >> (bit % 8) }

// equalLanes has the top bit set of each lane of word that holds fingerprint.
func (t *table) equalLanes(word, fingerprint uint64) uint64 {
	x := word ^ fingerprint*t.laneOnes
	return ^((x&t.laneLow + t.laneLow) | x) & t.laneHigh
}

// inSlots returns 1 if either bucket holds the fingerprint and 0 if not.
func (t *table) inSlots(s spot) uint64 {
	var equal uint64
	first, second := s.bucket*t.bucketBits, s.other*t.bucketBits
	for bit := uint64(0); bit < t.bucketBits; bit += t.wordBits {
		equal |= t.equalLanes(t.word(first+bit), s.fingerprint) | t.equalLanes(t.word(second+bit), s.fingerprint)
	}
	return nonZero(equal)
}

// survey reads a spot's buckets for an insert: it reports whether the table
// holds the fingerprint, and finds a free slot.
func (t *table) survey(s spot) (_ site, held bool) {
	var equal, free, start uint64
	for lane := uint64(0); lane < t.bucketSize; lane += t.lanes {
		first, second := s.bucket*t.bucketSize+lane, s.other*t.bucketSize+lane
		word, other := t.word(first*uint64(t.width)), t.word(second*uint64(t.width))
		equal |= t.equalLanes(word, s.fingerprint) | t.equalLanes(other, s.fingerprint)
		// Lanes fill from the bottom, so the larger mask is the emptier word.
		// Filling that one puts off the day when both buckets are full.
		free, start = larger(free, start, t.equalLanes(word, 0), first)
		free, start = larger(free, start, t.equalLanes(other, 0), second)
	}
	vacancy := start + t.firstLane(free)
	if free == 0 {
		vacancy = noSlot
	}
	return site{s, vacancy}, equal != 0 || t.overflow.stashed > 0 && t.overflow.get(s).copies > 0
}

// larger returns the larger mask with its slot, or else the first. A branch would be mispredicted half the time.
func larger(mask, slot, otherMask, otherSlot uint64) (_, _ uint64) {
	swap := uint64(int64(mask-otherMask) >> 63)
	return mask ^ (mask^otherMask)&swap, slot ^ (slot^otherSlot)&swap
}

func (t *table) firstLane(lanes uint64) uint64 {
	return uint64(bits.TrailingZeros64(lanes)) * t.laneDivisor >> 16
}

// present returns those of items that the table may hold.
func (t *table) present(b *Batch, items itemSet) (found itemSet) {
	t.prefetch(b, items)
	for rest := items; rest != 0; rest = rest.rest() {
		i := rest.first()
		found |= itemSet(t.inSlots(b.spots[i])) << i
	}
	if t.overflow.stashed > 0 {
		for rest := items &^ found; rest != 0; rest = rest.rest() {
			if i := rest.first(); t.overflow.get(b.spots[i]).copies > 0 {
				found |= 1 << i
			}
		}
	}
	return found
}

// count is how many copies of the fingerprint the table holds.
func (t *table) count(s spot) uint64 {
	n := t.inSlots(s)
	if t.counters.total > 0 && n > 0 {
		n += t.counters.get(t.slotOf(s))
	}
	return n + t.overflow.get(s).copies
}

// slotOf returns the one slot that holds the fingerprint, or noSlot.
func (t *table) slotOf(s spot) uint64 {
	return min(t.find(s.bucket, s.fingerprint), t.find(s.other, s.fingerprint))
}

// find returns a bucket's first slot that holds fingerprint, or noSlot. With 0
// it finds a free one.
func (t *table) find(bucket, fingerprint uint64) uint64 {
	for slot, end := bucket*t.bucketSize, (bucket+1)*t.bucketSize; slot < end; slot += t.lanes {
		if equal := t.equalLanes(t.word(slot*uint64(t.width)), fingerprint); equal != 0 {
			return slot + t.firstLane(equal)
		}
	}
	return noSlot
}

func (t *table) get(slot uint64) uint64 { return t.word(slot*uint64(t.width)) & t.widthMask }

func (t *table) set(slot, fingerprint uint64) {
	bit := slot * uint64(t.width)
	offset, shift := bit/8, bit%8
	t.slots.touch(offset)
	if offset%PageSize > PageSize-8 {
		t.slots.touch(offset + 7)
	}
	data := t.slots.data[offset : offset+8]
	word := le.Uint64(data)
	old := word >> shift & t.widthMask
	le.PutUint64(data, word^(old^fingerprint)<<shift)
	t.filled += nonZero(fingerprint) - nonZero(old)
}

// write is set with a record of the change.
func (t *table) write(b *Batch, slot, fingerprint uint64) {
	t.set(slot, fingerprint)
	b.run(opCuckooSlot, t.index)
	b.appendShort(slot, t.slotBytes, fingerprint, t.widthBytes)
}

// move copies a fingerprint to another slot, and takes its counter along.
func (t *table) move(b *Batch, from, to uint64) {
	t.write(b, to, t.get(from))
	if n := t.counters.get(from); n > 0 {
		t.writeCounter(b, to, n)
		t.writeCounter(b, from, 0)
	}
}

// remove takes one copy of the fingerprint away. The slot goes last, so that a
// count of repeats never outlives the slot that makes it visible.
func (t *table) remove(b *Batch, s spot) bool {
	if e := t.overflow.get(s); e.copies > 0 {
		e.copies--
		t.writeOverflow(b, e)
		return true
	}
	slot := t.slotOf(s)
	if slot == noSlot {
		return false
	}
	if n := t.counters.get(slot); n > 0 {
		t.writeCounter(b, slot, n-1)
	} else {
		t.write(b, slot, 0)
	}
	return true
}

// removeAll takes every copy of the fingerprint away.
func (t *table) removeAll(b *Batch, s spot) {
	if e := t.overflow.get(s); e.copies > 0 {
		e.copies = 0
		t.writeOverflow(b, e)
	}
	if slot := t.slotOf(s); slot != noSlot {
		t.writeCounter(b, slot, 0)
		t.write(b, slot, 0)
	}
}

func (t *table) writeOverflow(b *Batch, e overflowEntry) {
	t.overflow.put(e)
	b.run(opCuckooOverflow, t.index)
	b.changes = e.append(b.changes)
}
