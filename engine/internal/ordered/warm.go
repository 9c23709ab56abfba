package ordered

// Probe is a lookup that is soon to come.
type Probe[V Named] struct {
	Table *Table[V]
	Hash  uint64
	leaf  *leaf[V]
}

// Warm brings what some lookups will read into the processor's cache, and
// appends the values that they will probably find. In a large table each lookup
// waits for memory three times. Here the loads of one loop do not depend on each
// other, so the waits overlap. The sum only keeps the compiler from dropping them.
// It uses the probes up.
//
//go:noinline
func Warm[V Named](probes []Probe[V], likely []V) (_ []V, sum uint64) {
	n := 0
	for _, p := range probes {
		if p.Table.len > 0 {
			probes[n].Hash, probes[n].leaf, n = p.Hash, p.Table.leafOf(p.Hash), n+1
		}
	}
	probes = probes[:n]
	for _, p := range probes {
		sum += uint64(p.leaf.depth)
	}
	for _, p := range probes {
		if from, to := p.leaf.near(p.Hash); from < to {
			sum += p.leaf.slots[from].hash + p.leaf.slots[(from+to)/2].hash + p.leaf.slots[to-1].hash
		}
	}
	for _, p := range probes {
		if i := p.leaf.seek(p.Hash); i < len(p.leaf.slots) && p.leaf.slots[i].hash == p.Hash {
			likely = append(likely, p.leaf.slots[i].value)
		}
	}
	return likely, sum
}
