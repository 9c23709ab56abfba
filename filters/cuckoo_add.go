package filters

// Add stores one more copy of each item. The filter grows as needed, to at
// most limit bytes; an item that is refused changes nothing.
func (f *Cuckoo) Add(b *Batch, items [][]byte, limit uint64) []Outcome {
	return f.add(b, items, false, limit)
}

// AddIfAbsent is Add, but answers No for an item that may be present. Such an
// item was not added, and must not be deleted.
func (f *Cuckoo) AddIfAbsent(b *Batch, items [][]byte, limit uint64) []Outcome {
	return f.add(b, items, true, limit)
}

func (f *Cuckoo) add(b *Batch, items [][]byte, ifAbsent bool, limit uint64) []Outcome {
	out := b.begin(len(items))
	for done := 0; done < len(items); done += chunkSize {
		n := f.prefetchChunk(b, items[done:])
		f.newest().prefetchMoves(b, n)
		for i := range n {
			var err error
			switch t, s, present := f.chooseTable(b, i); {
			case present && ifAbsent:
				continue
			case present:
				err = f.addRepeat(b, t, s, limit)
			case !f.place(b, t, s, limit):
				err = f.addElsewhere(b, t, i, limit)
			}
			out[done+i] = Yes
			if err != nil {
				out[done+i], b.refusal = Refused, err
			}
		}
	}
	return out
}

// chooseTable finds the newest table that holds item i's fingerprint. If none
// does it picks the oldest below its capacity, which reuses what deletes
// freed, or else the newest.
func (f *Cuckoo) chooseTable(b *Batch, i int) (chosen *table, at site, present bool) {
	for n := len(f.tables) - 1; n >= 0; n-- {
		t := f.tables[n]
		s, held := t.survey(f.spotIn(t, b, i))
		if held {
			return t, s, true
		}
		if chosen == nil || t.entries() < t.capacity {
			chosen, at = t, s
		}
	}
	return chosen, at, false
}

// place gives a new fingerprint a slot or, below capacity, a place in the stash.
func (f *Cuckoo) place(b *Batch, t *table, s site, limit uint64) bool {
	if t.seat(b, s, f.maxIterations) {
		return true
	}
	if t.entries() >= t.capacity || t.overflow.stashed >= maxStashed {
		return false
	}
	e, err := f.moreCopies(b, t, s.spot, 1, limit)
	if err == nil {
		e.stashed = true
		t.writeOverflow(b, e)
	}
	return err == nil
}

// addElsewhere places item i, which did not fit in tried, in the newest table
// or a new one.
func (f *Cuckoo) addElsewhere(b *Batch, tried *table, i int, limit uint64) error {
	for {
		t := f.newest()
		if s, _ := t.survey(f.spotIn(t, b, i)); t != tried && f.place(b, t, s, limit) {
			return nil
		}
		plan, err := f.planGrowth(limit)
		if err != nil {
			return err
		}
		if err := f.addTable(plan); err != nil {
			return err
		}
		b.single(opCuckooGrow, len(f.tables)-1, uint64(plan.Shift), uint64(plan.Width))
	}
}

// addRepeat counts one more copy of a fingerprint that t holds. When the size
// limit leaves no room for the count, a slot will do.
func (f *Cuckoo) addRepeat(b *Batch, t *table, s site, limit uint64) error {
	e, err := f.moreCopies(b, t, s.spot, 1, limit)
	if err == nil {
		t.writeOverflow(b, e)
	} else if !e.stashed && t.seat(b, s, f.maxIterations) {
		return nil
	}
	return err
}

// moreCopies returns s's overflow entry with n more copies, and makes room for
// it. The caller writes it.
func (f *Cuckoo) moreCopies(b *Batch, t *table, s spot, n, limit uint64) (overflowEntry, error) {
	e := t.overflow.get(s)
	if e.copies+n > maxExtraCopies {
		return e, ErrRepeatLimit
	}
	if cells := cellsFor(t.overflow.entries + 1); e.copies == 0 && cells > t.overflow.size() {
		if err := checkSize(float64(f.Bytes()+(cells-t.overflow.size())*overflowEntrySize), limit); err != nil {
			return e, err
		}
		if err := f.writeResize(b, t, cells); err != nil {
			return e, err
		}
	}
	e.copies += n
	return e, nil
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
		f.discard(2*t.index + 1)
	}
	return err
}
