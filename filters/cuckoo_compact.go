package filters

// compactionStep is how many slots one call of Compact looks at, times the
// older tables that each may be offered to.
const compactionStep = 16 * MaxSubFilters

// Compaction is the progress of [Cuckoo.Compact]. The zero value is its start.
type Compaction struct {
	drained bool // no more tables can go, and the rest are being shrunk
	table   int
	slot    uint64
}

// Compact does one short step of moving the newest table's fingerprints into
// older tables and dropping it, and reports whether the work is done. Other
// operations may run between steps. A table is left alone unless the older
// ones have room for all that it holds.
func (f *Cuckoo) Compact(b *Batch, progress *Compaction, limit uint64) (done bool) {
	b.begin(0)
	if t := f.newest(); !progress.drained {
		if progress.table != t.index {
			*progress = Compaction{table: t.index}
		}
		if t.index > 0 && t.entries() <= f.roomBefore(t) && f.drain(b, t, progress, limit) {
			return false
		}
		*progress = Compaction{drained: true}
	}
	if progress.table < len(f.tables) {
		t := f.tables[progress.table]
		if f.drainCounters(b, t, progress, limit) {
			return false
		}
		f.shrink(b, t)
	}
	progress.table, progress.slot = progress.table+1, 0
	return progress.table >= len(f.tables)
}

// drainCounters moves the next of t's counters to its overflow, if so few are
// left that it has a better place for them. It reports whether it moved on.
func (f *Cuckoo) drainCounters(b *Batch, t *table, progress *Compaction, limit uint64) bool {
	left := t.counters.total
	if left == 0 || counterRatio*cellsFor(t.overflow.entries+left)*overflowEntrySize > t.counterBytes() {
		return false
	}
	start := progress.slot
	for end := min(start+compactionStep, t.slotCount()); progress.slot < end; progress.slot++ {
		if n := t.counters.get(progress.slot); n > 0 {
			s := t.spotAt(progress.slot/t.bucketSize, t.get(progress.slot))
			if f.addToOverflow(b, t, t.overflow.get(s), n, limit) != nil {
				return false
			}
			t.writeCounter(b, progress.slot, 0)
		}
	}
	return progress.slot > start
}

// shrink gives up what t no longer needs for repeats. With no memory for a
// smaller copy, an array stays as it is.
func (f *Cuckoo) shrink(b *Batch, t *table) {
	if cells := cellsFor(t.overflow.entries); cells < t.overflow.size() {
		_ = f.writeResize(b, t, cells)
	}
	if t.counters.exist() && t.counters.total == 0 {
		_ = f.writeCounters(b, t, 0)
	}
}

func (f *Cuckoo) roomBefore(t *table) (room uint64) {
	for _, older := range f.tables[:t.index] {
		room += older.room()
	}
	return room
}

// drain moves the next slots of t, then its stash, and then drops it. It
// reports whether that is worth going on with.
func (f *Cuckoo) drain(b *Batch, t *table, progress *Compaction, limit uint64) bool {
	if t.filled > 0 {
		start := progress.slot
		for end := min(start+uint64(compactionStep/max(t.index, 4)), t.slotCount()); progress.slot < end; progress.slot++ {
			if fingerprint := t.get(progress.slot); fingerprint != 0 && !f.demote(b, t, progress.slot/t.bucketSize, fingerprint, limit) {
				return false
			}
		}
		return progress.slot > start
	}
	for e := range t.overflow.all {
		return f.demote(b, t, 2*e.pair, e.fingerprint, limit)
	}
	f.dropTable()
	b.single(opCuckooDrop, t.index)
	return true
}

// demote moves every copy of a fingerprint to an older table, where it matches
// all the items that it matched before.
func (f *Cuckoo) demote(b *Batch, from *table, bucket, fingerprint, limit uint64) bool {
	s := from.spotAt(bucket, fingerprint)
	copies := from.count(s)
	for _, t := range f.tables[:from.index] {
		if f.receive(b, t, t.narrow(s), copies, limit) {
			from.removeAll(b, s)
			return true
		}
	}
	return false
}

// receive gives t all the copies of a fingerprint, or none.
func (f *Cuckoo) receive(b *Batch, t *table, s spot, copies, limit uint64) bool {
	at, held := t.survey(s)
	if held {
		return f.addRepeats(b, t, s, copies, limit) == nil
	}
	// Once the first copy is placed, nothing may refuse the rest.
	if t.entries() >= t.capacity || copies > maxExtraCopies || copies > 1 && f.makeRepeatRoom(b, t, limit) != nil {
		return false
	}
	return f.place(b, t, at, limit) && (copies == 1 || f.addRepeats(b, t, s, copies-1, limit) == nil)
}

func (f *Cuckoo) dropTable() {
	t := f.newest()
	for which, a := range t.arrays() {
		a.release()
		f.discard(t.arrayIndex(which))
	}
	f.tables = f.tables[:t.index]
}
