package filters

import "math"

const (
	overflowEntrySize = 16
	minOverflowCells  = 4
	maxExtraCopies    = math.MaxUint32
	stashedFlag       = 1 << 63

	// maxStashed is how many entries of a table may have no slot at all.
	maxStashed = 32
)

// overflow counts the copies of a table's fingerprints that have no slot:
// repeats of one that has a slot, and the stash of those for which none could
// be found. It is a hash table with linear probing, held in an array so that
// it is frozen and stored by page like the rest of the filter.
type overflow struct {
	cells   array
	entries uint64
	stashed uint64 // entries
	copies  uint64 // in all entries
}

// overflowEntry is the count for one fingerprint in one pair of buckets.
type overflowEntry struct {
	fingerprint uint64
	pair        uint64 // half of the pair's even bucket
	copies      uint64 // 0 in a free cell
	stashed     bool
}

func (e overflowEntry) append(dst []byte) []byte {
	first := e.fingerprint
	if e.stashed {
		first |= stashedFlag
	}
	return le.AppendUint64(le.AppendUint64(dst, first), e.pair|e.copies<<32)
}

func decodeOverflowEntry(data []byte) overflowEntry {
	first := le.Uint64(data)
	return overflowEntry{first &^ stashedFlag, uint64(le.Uint32(data[8:])), uint64(le.Uint32(data[12:])), first&stashedFlag != 0}
}

// cellsFor is the size of an overflow that holds n entries at most three quarters full.
func cellsFor(n uint64) uint64 {
	if n == 0 {
		return 0
	}
	cells := uint64(minOverflowCells)
	for n = min(n, MaxBytes); 4*n > 3*cells; { // More fit no filter, and would wrap round.
		cells *= 2
	}
	return cells
}

func (o *overflow) size() uint64 { return o.cells.size() / overflowEntrySize }

// growthFor is how many more bytes the overflow takes with n more entries.
func (o *overflow) growthFor(n uint64) uint64 {
	return (max(cellsFor(o.entries+n), o.size()) - o.size()) * overflowEntrySize
}

func (o *overflow) read(cell uint64) overflowEntry {
	return decodeOverflowEntry(o.cells.data[cell*overflowEntrySize:])
}

func (o *overflow) write(cell uint64, e overflowEntry) {
	offset := cell * overflowEntrySize
	o.cells.touch(offset)
	e.append(o.cells.data[offset:offset])
}

func (o *overflow) home(e overflowEntry) uint64 {
	return scale(remix(remix(e.fingerprint, 2)^e.pair, 3), o.size())
}

// search returns the cell that holds e's key, or the free one where it belongs.
func (o *overflow) search(e overflowEntry) (cell uint64, held overflowEntry) {
	for cell = o.home(e); ; cell = (cell + 1) & (o.size() - 1) {
		held = o.read(cell)
		if held.copies == 0 || held.fingerprint == e.fingerprint && held.pair == e.pair {
			return cell, held
		}
	}
}

// keyOf is the entry for a spot, with no copies.
func keyOf(s spot) overflowEntry {
	key := overflowEntry{fingerprint: s.fingerprint, pair: s.bucket / 2}
	if s.bucket%2 == 1 {
		key.pair = s.other / 2
	}
	return key
}

// get returns the entry for a spot, with no copies if there is none.
func (o *overflow) get(s spot) overflowEntry {
	key := keyOf(s)
	if o.entries > 0 {
		if _, held := o.search(key); held.copies > 0 {
			return held
		}
	}
	return key
}

// put replaces the entry with e's key; one with no copies is removed. The
// caller has made room.
func (o *overflow) put(e overflowEntry) {
	cell, old := o.search(e)
	o.tally(old, math.MaxUint64)
	o.tally(e, 1)
	if e.copies > 0 {
		o.write(cell, e)
		return
	}
	// Close the gap, so that a free cell always ends a search.
	mask := o.size() - 1
	for next := (cell + 1) & mask; ; next = (next + 1) & mask {
		held := o.read(next)
		if held.copies == 0 {
			break
		}
		if (next-o.home(held))&mask >= (next-cell)&mask {
			o.write(cell, held)
			cell = next
		}
	}
	o.write(cell, overflowEntry{})
}

// tally adds e to the counters, times sign: 1, or -1 in two's complement.
func (o *overflow) tally(e overflowEntry, sign uint64) {
	if e.copies > 0 {
		o.entries += sign
		o.copies += sign * e.copies
		if e.stashed {
			o.stashed += sign
		}
	}
}

// all yields the entries in the order of their cells.
func (o *overflow) all(yield func(overflowEntry) bool) {
	for cell := range o.size() {
		if e := o.read(cell); e.copies > 0 && !yield(e) {
			return
		}
	}
}

func (o *overflow) resize(cells uint64) error {
	memory, err := newArray(cells * overflowEntrySize)
	if err != nil {
		return err
	}
	resized := overflow{cells: memory}
	for e := range o.all {
		resized.put(e)
	}
	o.cells.release()
	*o = resized
	return nil
}
