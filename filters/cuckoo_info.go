package filters

import "slices"

// CuckooInfo is a Cuckoo filter's geometry and counters.
type CuckooInfo struct {
	ErrorRate                                  float64
	BucketSize, MaxIterations, Expansion, Seed uint64
	// Items counts the copies held now, Deleted those removed so far.
	Items, Deleted, Bytes uint64
	Tables                []TableInfo
}

// TableInfo describes one table.
type TableInfo struct {
	Buckets, Capacity, Items uint64
	FingerprintBits          int
}

// Info describes the filter as it is now.
func (f *Cuckoo) Info() CuckooInfo {
	info := CuckooInfo{
		ErrorRate: f.rate, BucketSize: f.bucketSize, MaxIterations: uint64(f.maxIterations),
		Expansion: f.expansion, Seed: f.seed, Deleted: f.deleted, Bytes: f.Bytes(),
	}
	for _, t := range f.tables {
		info.Items += t.copies()
		info.Tables = append(info.Tables, TableInfo{t.buckets, t.capacity, t.copies(), int(t.width)})
	}
	return info
}

// Stats implements [Filter].
func (f *Cuckoo) Stats(_ *Batch, limit uint64) Stats {
	s, _ := f.presentStats()
	s.Room += f.futureCapacity(s.EstimatedRate, limit, NoLimit)
	return s
}

// NearLimit implements [Filter].
func (f *Cuckoo) NearLimit(_ *Batch, limit uint64) bool {
	s, entries := f.presentStats()
	return nearLimit(entries, s.Room, func(enough uint64) uint64 { return f.futureCapacity(s.EstimatedRate, limit, enough) })
}

// presentStats leaves growth out of the room.
func (f *Cuckoo) presentStats() (s Stats, entries uint64) {
	s = Stats{ErrorRate: f.rate, Bytes: f.Bytes(), SubFilters: len(f.tables), Refused: f.refused, Seed: f.seed}
	for _, t := range f.tables {
		// An item goes into a table only if no other matches it, so the rates add up.
		s.EstimatedRate += t.rateWith(t.entries())
		s.Items, s.Capacity, entries = s.Items+t.copies(), s.Capacity+t.capacity, entries+t.entries()
		s.Room += t.room()
	}
	s.Fill = float64(entries) / float64(s.Capacity)
	return s, entries
}

// futureCapacity is that of the tables that the filter can yet grow. It stops counting at enough.
func (f *Cuckoo) futureCapacity(rate float64, limit, enough uint64) (capacity uint64) {
	grown := *f
	grown.tables = slices.Clone(f.tables)
	for capacity < enough {
		plan, err := grown.planGrowth(limit)
		if err != nil {
			break
		}
		t := grown.newTable(plan.Shift, plan.Width)
		grown.tables, capacity = append(grown.tables, t), capacity+t.capacity
		limit -= min(limit, t.repeatBytes(uint64(t.collisions(rate))))
		rate += t.rateWith(t.capacity)
	}
	return capacity
}

// Plan sizes the filter that [NewCuckoo] would make, and fails where that would.
func (p CuckooParams) Plan(limit uint64) (Plan, error) {
	f, err := p.outline(limit)
	if err != nil {
		return Plan{}, err
	}
	t := f.newest()
	return Plan{Bytes: f.Bytes() + t.repeatBytes(uint64(t.collisions(0))), RateAtCapacity: t.rateWith(t.capacity)}, nil
}
