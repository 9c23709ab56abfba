package filters

// Use is an item that a filter is about to get.
type Use struct {
	Filter Filter
	Item   []byte
}

// Warm brings what some uses will read into the processor's cache. It needs the filters as a read does. The loads
// of each loop do not depend on each other, so their waits overlap. The sum only keeps the compiler from dropping them.
//
//go:noinline
func Warm(b *Batch, uses []Use) (sum byte) {
	for _, u := range uses {
		switch f := u.Filter.(type) {
		case *Bloom:
			sum += byte(len(f.layers))
		case *Cuckoo:
			sum += byte(len(f.tables))
		}
	}
	for _, u := range uses {
		switch f := u.Filter.(type) {
		case *Bloom:
			sum += f.newest().rounds
		case *Cuckoo:
			t := f.newest()
			sum += byte(len(t.slots.data)+t.index+t.slotBytes) + t.width + byte(t.counters.total+t.laneOnes)
		}
	}
	for _, u := range uses {
		switch b.one[0] = u.Item; f := u.Filter.(type) {
		case *Bloom:
			b.hashChunk(b.one[:], f.seed)
			f.newest().prefetch(b, 1)
		case *Cuckoo:
			b.hashChunk(b.one[:], f.seed)
			f.newest().prefetch(b, 1)
		}
	}
	b.one[0] = nil
	return sum
}
