package filters

// layer is one sub-filter of a Bloom filter.
type layer struct {
	bits            array
	lines           uint64
	capacity, count uint64
	rounds, probes  uint8
}

func (l *layer) full() bool { return l.count >= l.capacity }

func (l *layer) bytes() uint64 { return l.lines * lineBytes }

// lineOffset is where the line for one round of an item starts.
func (l *layer) lineOffset(hash, round uint64) uint64 {
	return scale(remix(hash, 2*round), l.lines) * lineBytes
}

func (l *layer) line(offset uint64) *[lineBytes]byte {
	return (*[lineBytes]byte)(l.bits.data[offset:])
}

// positions holds the item's bit positions for one round, 9 bits each.
func positions(hash, round uint64) uint64 { return remix(hash, 2*round+1) }

// testBits returns 1 if all the bits are set and 0 if not, with no branch on
// the data to mispredict.
func testBits(line *[lineBytes]byte, positions uint64, probes uint8) uint64 {
	all := uint64(1)
	for range probes {
		all &= uint64(line[positions>>3%lineBytes]) >> (positions % 8)
		positions >>= 9
	}
	return all
}

// prefetchRound leaves the items' line offsets in b.offsets, in order.
func (l *layer) prefetchRound(b *Batch, items itemSet, round uint64) {
	n := 0
	for ; items != 0; items = items.rest() {
		b.offsets[n%chunkSize] = l.lineOffset(b.hashes[items.first()], round)
		n++
	}
	prefetch(l.bits.data, b.offsets[:n])
}

func (l *layer) prefetch(b *Batch, items itemSet) {
	for round := range uint64(l.rounds) {
		l.prefetchRound(b, items, round)
	}
}

// present returns those of items that the layer may hold. It goes round by
// round, so an absent item seldom costs more than its first line.
func (l *layer) present(b *Batch, items itemSet) itemSet {
	for round := uint64(0); round < uint64(l.rounds) && items != 0; round++ {
		l.prefetchRound(b, items, round)
		var passed itemSet
		for n := uint(0); items != 0; items, n = items.rest(), n+1 {
			i := items.first()
			line := l.line(b.offsets[n%chunkSize])
			passed |= itemSet(testBits(line, positions(b.hashes[i], round), l.probes)) << i
		}
		items = passed
	}
	return items
}

// add sets an item's bits, and reports whether any was clear.
func (l *layer) add(hash uint64) (added bool) {
	for round := range uint64(l.rounds) {
		offset, bits := l.lineOffset(hash, round), positions(hash, round)
		line := l.line(offset)
		if testBits(line, bits, l.probes) == 1 {
			continue
		}
		l.bits.touch(offset)
		for range l.probes {
			line[bits>>3%lineBytes] |= 1 << (bits % 8)
			bits >>= 9
		}
		added = true
	}
	if added {
		l.count++
	}
	return added
}
