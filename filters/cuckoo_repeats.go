package filters

// addRepeats counts n more copies of a fingerprint that t holds. They never
// take slots: copies crowd one pair of buckets, and would block other items.
func (f *Cuckoo) addRepeats(b *Batch, t *table, s spot, n, limit uint64) error {
	e := t.overflow.get(s)
	// With no entry, the fingerprint is not stashed, so it has a slot.
	if e.copies == 0 {
		slot := t.slotOf(s)
		if sum := t.counters.get(slot) + n; sum <= maxCounter && f.useCounters(b, t, limit) {
			t.writeCounter(b, slot, sum)
			return nil
		}
	}
	return f.addToOverflow(b, t, e, n, limit)
}

// addToOverflow adds n copies to e, which comes from t's overflow.
func (f *Cuckoo) addToOverflow(b *Batch, t *table, e overflowEntry, n, limit uint64) error {
	if e.copies+n > maxExtraCopies {
		return ErrRepeatLimit
	}
	if e.copies == 0 {
		if err := f.makeRepeatRoom(b, t, limit); err != nil {
			return err
		}
	}
	e.copies += n
	t.writeOverflow(b, e)
	return nil
}

// prefetchRepeats loads where the repeats of some of the chunk's items would be, if t has many.
func (t *table) prefetchRepeats(b *Batch, items itemSet) {
	if o := &t.overflow; o.cells.size() >= cachedBytes {
		offsets := b.offsets[:0]
		for rest := items; rest != 0; rest = rest.rest() {
			offsets = append(offsets, o.home(keyOf(t.spotOf(b, rest.first())))*overflowEntrySize)
		}
		prefetch(o.cells.data, offsets)
	}
	if t.counters.nibbles.size() >= cachedBytes {
		offsets := b.offsets[:0]
		for rest := items; rest != 0; rest = rest.rest() {
			s := t.spotOf(b, rest.first())
			offsets = append(offsets, s.bucket*t.bucketSize/2, s.other*t.bucketSize/2)
		}
		prefetch(t.counters.nibbles.data, offsets)
	}
}

// useCounters reports whether t has counters. It makes them when its overflow
// is large, and would otherwise have to double.
func (f *Cuckoo) useCounters(b *Batch, t *table, limit uint64) bool {
	if t.counters.exist() {
		return true
	}
	o, size := &t.overflow, t.counterBytes()
	return counterRatio*o.cells.size() > size && o.growthFor(1+t.stashRoom()) > 0 &&
		f.checkRoom(size+o.growthFor(t.stashRoom()), limit) == nil && b.admit(size) == nil &&
		f.writeCounters(b, t, size) == nil
}

// stashRoom is how many entries the stash may yet need, which repeats leave to it.
func (t *table) stashRoom() uint64 { return maxStashed - t.overflow.stashed }

func (f *Cuckoo) makeRepeatRoom(b *Batch, t *table, limit uint64) error {
	return f.makeOverflowRoom(b, t, t.stashRoom(), limit)
}

// makeOverflowRoom readies t's overflow for one more entry, provided that the
// limit would allow for spare more after it.
func (f *Cuckoo) makeOverflowRoom(b *Batch, t *table, spare, limit uint64) error {
	o := &t.overflow
	if err := f.checkRoom(o.growthFor(1+spare), limit); err != nil || o.growthFor(1) == 0 {
		return err
	}
	if err := b.admit(o.growthFor(1)); err != nil {
		return err
	}
	return f.writeResize(b, t, cellsFor(o.entries+1))
}

// checkRoom lets a filter that is over a lowered limit use the memory that it has.
func (f *Cuckoo) checkRoom(more, limit uint64) error {
	if more == 0 {
		return nil
	}
	return checkSize(float64(f.Bytes()+more), limit)
}

func (f *Cuckoo) writeResize(b *Batch, t *table, cells uint64) error {
	err := f.resizeOverflow(t, cells)
	if err == nil {
		b.single(opCuckooResize, t.index, cells)
	}
	return err
}

func (f *Cuckoo) resizeOverflow(t *table, cells uint64) error {
	err := t.overflow.resize(cells)
	if err == nil {
		f.discard(t.arrayIndex(overflowArray))
	}
	return err
}
