package ordered

import (
	"unsafe"

	"github.com/ffkv/ffkv/engine/internal/soon"
)

// MaxProbes is the most that Warm takes without allocating.
const MaxProbes = 32

// Probe is a lookup that is soon to come.
type Probe[V Named] struct {
	Table *Table[V]
	Hash  uint64
	// ToPut says that a value will be added if there is none.
	ToPut bool
	leaf  *leaf[V]
}

// Warm brings what some lookups will read into the processor's cache, and appends the values that they
// will probably find. In a large table each lookup waits for memory three times. It uses the probes up.
func Warm[V Named](probes []Probe[V], likely []V) []V {
	n, places := 0, make(soon.Places, 0, 3*MaxProbes)
	for _, p := range probes {
		if p.Table.len > 0 {
			probes[n], n, places = p, n+1, soon.Add(places, p.Table.entryOf(p.Hash))
		}
	}
	soon.Read(places)
	probes, places = probes[:n], places[:0]
	for i, p := range probes {
		probes[i].leaf = p.Table.leafOf(p.Hash)
		places = soon.Add(places, probes[i].leaf)
	}
	soon.Read(places)
	places = places[:0]
	for _, p := range probes {
		if slots := p.leaf.slots[p.leaf.near(p.Hash):]; len(slots) >= window {
			places = soon.Add(soon.Add(soon.Add(places, &slots[0]), &slots[window/2]), &slots[window-1])
		}
	}
	soon.Read(places)
	for _, p := range probes {
		if i := p.leaf.seek(p.Hash); i < len(p.leaf.slots) && p.leaf.slots[i].hash == p.Hash {
			likely = append(likely, p.leaf.slots[i].value)
		} else if p.ToPut {
			soon.Write(p.leaf.addMoved(places[:0], i))
		}
	}
	return likely
}

// addMoved adds the places that an insert at slot i writes.
func (l *leaf[V]) addMoved(places soon.Places, i int) soon.Places {
	const lineBytes = 64
	places = soon.Add(places, l)
	slots := l.slots[:min(len(l.slots)+1, cap(l.slots), splitAt)]
	for last := len(slots) - 1; last >= i; last -= max(lineBytes/int(unsafe.Sizeof(slots[0])), 1) {
		places = soon.Add(places, &slots[last])
	}
	return places
}
