package filters

func (f *Cuckoo) check() error {
	for _, t := range f.tables {
		if !t.slotsMatchHeader() || !t.overflowMatchesHeader() {
			return malformed("Cuckoo table does not match its header")
		}
	}
	return nil
}

func (t *table) slotsMatchHeader() bool {
	var filled, withCore, counted uint64
	for slot := range t.slotCount() {
		fingerprint := t.get(slot)
		filled += nonZero(fingerprint)
		withCore += nonZero(fingerprint & t.coreMask)
		n := t.counters.get(slot)
		if counted += n; n > 0 && fingerprint == 0 {
			return false
		}
	}
	return filled == t.filled && withCore == filled && counted == t.counters.total
}

func (t *table) overflowMatchesHeader() bool {
	o := &t.overflow
	var seen overflow
	for e := range o.all {
		seen.tally(e, 1)
	}
	// With the count right there is a free cell, so the searches below end.
	if seen.entries != o.entries || seen.stashed != o.stashed || seen.copies != o.copies {
		return false
	}
	for cell := range o.size() {
		e := o.read(cell)
		if e.copies == 0 {
			continue
		}
		if found, _ := o.search(e); found != cell || !t.validEntry(e) {
			return false
		}
		if e.stashed == (t.inSlots(t.spotAt(2*e.pair, e.fingerprint)) == 1) {
			return false
		}
	}
	return true
}
