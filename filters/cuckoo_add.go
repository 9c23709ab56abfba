package filters

// Before every stride items, an add starts to load the buckets of those two strides ahead, and where
// the next stride's may move to. Loading a whole chunk at once would leave the processor idle meanwhile.
const stride = 8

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
		n := len(b.hashChunk(items[done:], f.seed))
		full, inFull := f.searchFullTables(b, n)
		open := f.tables[full:] // It must not follow growth, since b.spots are in its last table for the whole chunk.
		for i := range n {
			if i%stride == 0 {
				lookAhead(b, open, i, n)
			}
			var err error
			tables := f.tables[full:]
			if inFull>>i&1 != 0 {
				tables = f.tables
			}
			switch t, s, present := f.chooseTable(b, tables, i); {
			case present && ifAbsent:
				continue
			case present:
				err = f.addRepeats(b, t, s.spot, 1, limit)
			case !f.place(b, t, s, limit):
				err = f.addElsewhere(b, t, i, limit)
			}
			out[done+i] = Yes
			if err != nil {
				out[done+i], b.refusal = Refused, err
				f.refused++
			}
		}
	}
	return out
}

// lookAhead comes before item i of the chunk's n is added to one of tables.
func lookAhead(b *Batch, tables []*table, i, n int) {
	ahead := func(strides int) itemSet {
		items := firstItems(min(i+(strides+1)*stride, n))
		if i == 0 {
			return items
		}
		return items &^ firstItems(min(i+strides*stride, n))
	}
	if items := ahead(2); items != 0 {
		prefetchTables(b, tables, items)
	}
	if n > 1 {
		tables[len(tables)-1].prefetchMoves(b, ahead(1))
	}
}

// searchFullTables counts the oldest tables that take no more entries, and returns those
// of the chunk's n items that they may hold. No add of the chunk changes that.
func (f *Cuckoo) searchFullTables(b *Batch, n int) (full int, held itemSet) {
	for s := (finder{Batch: b, n: n}); full < len(f.tables)-1 && f.tables[full].room() == 0; full++ {
		if found := s.in(f.tables[full], firstItems(n)); found != 0 {
			f.tables[full].prefetchRepeats(b, found)
			held |= found
		}
	}
	return full, held
}

// chooseTable finds the newest of tables that holds item i's fingerprint. If none
// does it picks the oldest below its capacity, which reuses what deletes
// freed, or else the newest.
func (f *Cuckoo) chooseTable(b *Batch, tables []*table, i int) (chosen *table, at site, present bool) {
	for n := len(tables) - 1; n >= 0; n-- {
		t := tables[n]
		s, held := t.survey(t.spotOf(b, i))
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
	if f.makeOverflowRoom(b, t, 0, limit) != nil {
		return false
	}
	e := t.overflow.get(s.spot)
	e.copies, e.stashed = 1, true
	t.writeOverflow(b, e)
	return true
}

// addElsewhere places item i, which did not fit in tried, in the newest table
// or a new one.
func (f *Cuckoo) addElsewhere(b *Batch, tried *table, i int, limit uint64) error {
	for {
		if t := f.newest(); t != tried {
			if s, _ := t.survey(t.spotOf(b, i)); f.place(b, t, s, limit) {
				return nil
			}
		}
		plan, err := f.planGrowth(limit)
		if err == nil {
			err = b.admit(f.newTable(plan.Shift, plan.Width).arraySize())
		}
		if err != nil {
			return err
		}
		if err := f.addTable(plan); err != nil {
			return err
		}
		b.single(opCuckooGrow, len(f.tables)-1, uint64(plan.Shift), uint64(plan.Width))
	}
}
