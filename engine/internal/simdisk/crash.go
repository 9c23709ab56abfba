package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const sectorSize = 512

// node is a file or, if it has entries, a directory: as it is read, as it is
// synced, and what has come since.
type node struct {
	data, syncedData []byte
	writes           []write
	allocated        int64

	entries, syncedEntries map[string]*node
	edits                  []edit
}

type write struct {
	offset int64
	data   []byte
}

// edit is one atomic change to a directory. A name without a node is removed.
type edit map[string]*node

func newDir() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

func (w write) apply(to []byte) []byte {
	to = append(to, make([]byte, max(0, int(w.offset)+len(w.data)-len(to)))...)
	copy(to[w.offset:], w.data)
	return to
}

func (e edit) apply(entries map[string]*node) {
	for name, n := range e {
		if entries[name] = n; n == nil {
			delete(entries, name)
		}
	}
}

func (n *node) write(offset int64, data []byte) int {
	w := write{offset, slices.Clone(data)}
	n.data, n.writes = w.apply(n.data), append(n.writes, w)
	return len(data)
}

func (n *node) edit(e edit) {
	e.apply(n.entries)
	n.edits = append(n.edits, e)
}

func (n *node) sync() error {
	for _, w := range n.writes {
		n.syncedData = w.apply(n.syncedData)
	}
	n.syncedEntries, n.writes, n.edits = maps.Clone(n.entries), nil, nil
	return nil
}

// Killed returns a copy of the disk as the death of its process leaves it: what
// is not synced is there, and is still not synced.
func (d *Disk) Killed() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{root: copies{}.of(d.root), locks: map[string]bool{}, capacity: d.capacity, squeezed: d.squeezed}
}

// AfterPowerLoss returns a copy of the disk that has what was synced, and a random
// part of the rest: any changes to directories, and any sectors of writes, some of them torn.
func (d *Disk) AfterPowerLoss(random *rand.Rand) *Disk {
	after := d.Killed()
	share := []float64{0, 0.2, 0.5, 0.8, 0.95, 1}[random.IntN(6)]
	after.root.losePower(random, func() bool { return random.Float64() < share })
	return after
}

// copies keeps a file that has two names one file.
type copies map[*node]*node

func (c copies) of(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	clone := &node{
		data: slices.Clone(n.data), syncedData: slices.Clone(n.syncedData), writes: slices.Clone(n.writes), allocated: n.allocated,
		entries: c.ofAll(n.entries), syncedEntries: c.ofAll(n.syncedEntries),
	}
	for _, e := range n.edits {
		clone.edits = append(clone.edits, c.ofAll(e))
	}
	c[n] = clone
	return clone
}

func (c copies) ofAll(entries map[string]*node) map[string]*node {
	entries = maps.Clone(entries)
	for name, n := range entries {
		entries[name] = c.of(n)
	}
	return entries
}

func (n *node) losePower(random *rand.Rand, survives func() bool) {
	for _, w := range n.writes {
		for len(w.data) > 0 {
			length := min(len(w.data), int(sectorSize-w.offset%sectorSize))
			if survives() {
				n.syncedData = write{w.offset, w.data[:length]}.apply(n.syncedData)
			} else if from := random.IntN(8 * length); from < length {
				n.syncedData = write{w.offset + int64(from), w.data[from : from+random.IntN(length-from+1)]}.apply(n.syncedData)
			}
			w = write{w.offset + int64(length), w.data[length:]}
		}
	}
	for _, e := range n.edits {
		if survives() {
			e.apply(n.syncedEntries)
		}
	}
	n.data, n.entries, n.writes, n.edits = slices.Clone(n.syncedData), maps.Clone(n.syncedEntries), nil, nil
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		n.entries[name].losePower(random, survives)
	}
}
