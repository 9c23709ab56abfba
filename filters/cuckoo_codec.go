package filters

// The changes of a Cuckoo filter.
const (
	opCuckooSlot     changeOp = 1 // slots and what they now hold
	opCuckooOverflow changeOp = 2 // overflow entries as they now are
	opCuckooResize   changeOp = 3 // an overflow's new number of cells
	opCuckooGrow     changeOp = 4 // a new table's shift and width
	opCuckooDrop     changeOp = 5 // the newest table, now empty, is gone
	opCuckooDeleted  changeOp = 6 // the new total of deletes
	opCuckooCounter  changeOp = 7 // slots and their counters as they now are
	opCuckooCounters changeOp = 8 // the new size of a table's counters, which are all zero
)

type cuckooHeader struct {
	Kind                           Kind
	Seed                           uint64
	Rate                           float64
	Capacity, BaseBuckets, Deleted uint64
	BucketSize                     uint8
	MaxIterations, Expansion       uint16
}

type tableHeader struct {
	Shift, Width, Stashed          uint8
	Filled, Cells, Entries, Copies uint64
	CounterBytes, Counted          uint64
}

// AppendHeader implements [Filter].
func (f *Cuckoo) AppendHeader(dst []byte) []byte {
	dst = appendPart(dst, cuckooHeader{
		KindCuckoo, f.seed, f.rate, f.capacity, f.baseBuckets, f.deleted,
		uint8(f.bucketSize), uint16(f.maxIterations), uint16(f.expansion),
	})
	for _, t := range f.tables {
		o := &t.overflow
		dst = appendPart(dst, tableHeader{
			t.shift, t.width, uint8(o.stashed), t.filled, o.size(), o.entries, o.copies,
			t.counters.nibbles.size(), t.counters.total,
		})
	}
	return dst
}

func (h cuckooHeader) valid() bool {
	params := CuckooParams{
		ErrorRate: h.Rate, Capacity: int64(h.Capacity), BucketSize: int64(h.BucketSize),
		MaxIterations: int64(h.MaxIterations), Expansion: int64(h.Expansion),
	}
	return params.Validate() == nil && h.Expansion&(h.Expansion-1) == 0 &&
		h.BaseBuckets%2 == 0 && h.BaseBuckets <= maxBuckets && h.Capacity <= h.BaseBuckets*uint64(h.BucketSize)
}

// canFollow reports whether a table of this shape may be the filter's next.
func (f *Cuckoo) canFollow(h tableHeader) bool {
	if h.Width < minWidth || h.Width > maxWidth || f.baseBuckets > uint64(maxBuckets)>>h.Shift ||
		tableBytes(float64(f.baseBuckets<<h.Shift*f.bucketSize), h.Width) > MaxBytes {
		return false
	}
	if len(f.tables) == 0 {
		return h.Shift == 0
	}
	return len(f.tables) < MaxSubFilters && h.Shift >= f.newest().shift && h.Width >= f.newest().width
}

func validCells(cells, entries uint64) bool {
	return cells&(cells-1) == 0 && cells <= MaxBytes/overflowEntrySize && entries <= cells && cellsFor(entries) <= cells
}

func (t *table) validCounters(size uint64) bool { return size == 0 || size == t.counterBytes() }

func decodeCuckoo(header []byte) (blueprint, error) {
	r := headerReader{rest: header}
	h, tables := readPart[cuckooHeader](&r), readSubFilters[tableHeader](&r)
	if r.err != nil {
		return blueprint{}, r.err
	}
	if !h.valid() {
		return blueprint{}, malformed("Cuckoo parameters are out of range")
	}
	f := &Cuckoo{
		seed: h.Seed, rate: h.Rate, capacity: h.Capacity, baseBuckets: h.BaseBuckets, deleted: h.Deleted,
		bucketSize: uint64(h.BucketSize), maxIterations: int(h.MaxIterations), expansion: uint64(h.Expansion),
	}
	plan := blueprint{filter: f}
	for _, th := range tables {
		if !f.canFollow(th) || !validCells(th.Cells, th.Entries) || th.Stashed > maxStashed {
			return blueprint{}, malformed("Cuckoo table is out of range")
		}
		t := f.newTable(th.Shift, th.Width)
		if !t.validCounters(th.CounterBytes) || th.Filled > t.slotCount() {
			return blueprint{}, malformed("Cuckoo counters do not fit their table")
		}
		t.counters.total = th.Counted
		t.filled, t.overflow = th.Filled, overflow{entries: th.Entries, stashed: uint64(th.Stashed), copies: th.Copies}
		f.tables = append(f.tables, t)
		plan.sizes = append(plan.sizes, t.arraySize(), th.Cells*overflowEntrySize, th.CounterBytes)
	}
	return plan, nil
}

// Apply implements [Filter].
func (f *Cuckoo) Apply(b *Batch, changes []byte) error {
	return eachRun(changes, func(op changeOp, index int, body []byte) error {
		var shift, width, size uint64
		if op == opCuckooGrow && index == len(f.tables) && readFields(body, &shift, &width) {
			if plan := (tableHeader{Shift: uint8(shift), Width: uint8(width)}); f.canFollow(plan) {
				return f.addTable(plan)
			}
		}
		if index < len(f.tables) {
			switch t := f.tables[index]; {
			case op == opCuckooSlot && t.replaySlots(b, body),
				op == opCuckooOverflow && t.replayOverflow(body),
				op == opCuckooCounter && t.replayCounters(body),
				op == opCuckooDeleted && readFields(body, &f.deleted):
				return nil
			case op == opCuckooResize && readFields(body, &size) && validCells(size, t.overflow.entries):
				return f.resizeOverflow(t, size)
			case op == opCuckooCounters && readFields(body, &size) && t.validCounters(size) && t.counters.total == 0:
				return f.resizeCounters(t, size)
			case op == opCuckooDrop && index > 0 && t == f.newest() && t.entries() == 0:
				f.dropTable()
				return nil
			}
		}
		return malformed("change does not fit the Cuckoo filter")
	})
}

func (t *table) replaySlots(b *Batch, body []byte) bool {
	size := t.slotBytes + t.widthBytes
	for len(body) >= size {
		slots := b.hashes[:min(len(body)/size, chunkSize)]
		for i := range slots {
			if slots[i] = readShort(body[i*size:], t.slotBytes); slots[i] >= t.slotCount() {
				return false
			}
			b.offsets[i] = slots[i] * uint64(t.width) / 8
		}
		prefetch(t.slots.data, b.offsets[:len(slots)])
		for _, slot := range slots {
			fingerprint := readShort(body[t.slotBytes:], t.widthBytes)
			if fingerprint != 0 && !t.validFingerprint(fingerprint) {
				return false
			}
			t.set(slot, fingerprint)
			body = body[size:]
		}
	}
	return len(body) == 0
}

func (t *table) replayCounters(body []byte) bool {
	for size := t.slotBytes + 1; len(body) >= size && t.counters.exist(); body = body[size:] {
		slot, n := readShort(body, t.slotBytes), uint64(body[t.slotBytes])
		if slot >= t.slotCount() || n > maxCounter {
			return false
		}
		t.counters.set(slot, n)
	}
	return len(body) == 0
}

// readShort decodes a little-endian number of n bytes.
func readShort(data []byte, n int) (value uint64) {
	for i := n - 1; i >= 0; i-- {
		value = value<<8 | uint64(data[i])
	}
	return value
}

func (t *table) replayOverflow(body []byte) bool {
	o := &t.overflow
	for ; len(body) >= overflowEntrySize && o.size() > 0; body = body[overflowEntrySize:] {
		e := decodeOverflowEntry(body)
		_, old := o.search(e)
		if !t.validEntry(e) || old.copies == 0 && cellsFor(o.entries+1) > o.size() {
			return false
		}
		if e.stashed && e.copies > 0 && (!old.stashed || old.copies == 0) && o.stashed == maxStashed {
			return false
		}
		o.put(e)
	}
	return len(body) == 0
}

func (t *table) validFingerprint(fingerprint uint64) bool {
	return fingerprint&t.coreMask != 0 && fingerprint <= t.widthMask
}

func (t *table) validEntry(e overflowEntry) bool {
	return t.validFingerprint(e.fingerprint) && e.pair < t.buckets/2
}

func (f *Cuckoo) arrays() []*array {
	arrays := make([]*array, 0, arraysPerTable*len(f.tables))
	for _, t := range f.tables {
		own := t.arrays()
		arrays = append(arrays, own[:]...)
	}
	return arrays
}
