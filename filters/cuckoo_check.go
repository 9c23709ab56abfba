package filters

var errTableMismatch = malformed("Cuckoo table does not match its header")

func (f *Cuckoo) check() error {
	for _, t := range f.tables {
		if !t.repeatsMatchHeader() || !t.slotsMatchHeader() || !t.stashMatchesSlots() {
			return errTableMismatch
		}
	}
	return nil
}

// CheckRepeats is the part of [Builder.Check] without which an operation could
// panic or never end. It reads no slots, so recovery can afford it.
func CheckRepeats(f Filter) error {
	if cuckoo, ok := f.(*Cuckoo); ok {
		for _, t := range cuckoo.tables {
			if !t.repeatsMatchHeader() {
				return errTableMismatch
			}
		}
	}
	return nil
}

func (t *table) slotsMatchHeader() bool {
	var filled, withCore uint64
	for slot := range t.slotCount() {
		fingerprint := t.get(slot)
		filled += nonZero(fingerprint)
		withCore += nonZero(fingerprint & t.coreMask)
		if t.counters.get(slot) > 0 && fingerprint == 0 {
			return false
		}
	}
	return filled == t.filled && withCore == filled
}

func (t *table) repeatsMatchHeader() bool {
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
		if e := o.read(cell); e.copies > 0 {
			if found, _ := o.search(e); found != cell || !t.validEntry(e) {
				return false
			}
		}
	}
	return sumOfNibbles(t.counters.nibbles.data) == t.counters.total
}

func sumOfNibbles(data []byte) (sum uint64) {
	const eachByte = 0x0101010101010101
	for ; len(data) >= 8; data = data[8:] {
		word := le.Uint64(data)
		// The product adds the bytes up in its top one, and they come to 240 at most.
		sum += (word&(0xf*eachByte) + word>>4&(0xf*eachByte)) * eachByte >> 56
	}
	for _, pair := range data {
		sum += uint64(pair&0xf + pair>>4)
	}
	return sum
}

// stashMatchesSlots needs valid entries.
func (t *table) stashMatchesSlots() bool {
	for e := range t.overflow.all {
		if e.stashed == (t.inSlots(t.spotAt(2*e.pair, e.fingerprint)) == 1) {
			return false
		}
	}
	return true
}
