package filters

const (
	// maxCounter is what the 4 bits of a counter hold.
	maxCounter = 15
	// An overflow gives way to counters once they are under counterRatio times its size.
	counterRatio = 4
)

// counters holds a small number of repeats for each slot of a table. A table
// gets them once so many of its items are repeated that overflow entries, at
// 21 to 43 bytes each, would cost more.
type counters struct {
	nibbles array
	total   uint64
}

func (c *counters) exist() bool { return c.nibbles.data != nil }

func (c *counters) get(slot uint64) uint64 {
	if !c.exist() {
		return 0
	}
	return uint64(c.nibbles.data[slot/2]>>(slot%2*4)) & maxCounter
}

func (c *counters) set(slot, n uint64) {
	old := c.get(slot)
	c.nibbles.touch(slot / 2)
	c.nibbles.data[slot/2] ^= byte(old^n) << (slot % 2 * 4)
	c.total += n - old
}

// counterBytes is the size of t's counters, if it has any. Its slot count is even.
func (t *table) counterBytes() uint64 { return t.slotCount() / 2 }

// writeCounter sets a slot's counter, with a record of any change.
func (t *table) writeCounter(b *Batch, slot, n uint64) {
	if t.counters.get(slot) != n {
		t.counters.set(slot, n)
		b.run(opCuckooCounter, t.index)
		b.appendShort(slot, t.slotBytes, n, 1)
	}
}

// writeCounters gives t counters of that size or, with 0, takes away unused ones.
func (f *Cuckoo) writeCounters(b *Batch, t *table, size uint64) error {
	err := f.resizeCounters(t, size)
	if err == nil {
		b.single(opCuckooCounters, t.index, size)
	}
	return err
}

func (f *Cuckoo) resizeCounters(t *table, size uint64) error {
	memory, err := newArray(size)
	if err == nil {
		t.counters.nibbles.release()
		t.counters.nibbles = memory
		f.discard(t.arrayIndex(counterArray))
	}
	return err
}
