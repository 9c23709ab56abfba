// Package ordered is a hash table that keeps its values in the order of their
// hashes. A hash is then a cursor that no growth or shrinking can spoil, and the
// order is the one in which checkpoints store the values.
//
// It is extendible hashing: the top bits of a hash choose a small sorted leaf,
// and the table grows and shrinks by one leaf at a time.
package ordered

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
)

const (
	splitAt = 32
	// mergeAt is far below splitAt, so that no leaf goes back and forth.
	mergeAt = 12
	// maxSparseness bounds the directory by the number of values, whatever their
	// hashes are. Leaves that it keeps from splitting grow instead.
	maxSparseness = 4
	window        = 8
	randomTries   = 64
)

// Named is a value that holds its own name.
type Named interface {
	// CompareName orders the value's name before, with or after another.
	CompareName(name []byte) int
}

// Table holds values by name. The caller supplies each name's hash, whose top
// bits must be evenly spread. The zero value is empty, and reads may run in parallel.
type Table[V Named] struct {
	// directory has 2^depth entries. A leaf of a lesser depth fills a run of them.
	directory []*leaf[V]
	depth     uint8
	era       uint32 // leaves of an earlier one may be shared with a clone
	deepest   int    // leaves of that depth
	len       int
}

// leaf is the values whose hashes share their top depth bits, by hash and then by name.
type leaf[V Named] struct {
	slots []slot[V]
	depth uint8
	era   uint32
}

type slot[V Named] struct {
	hash  uint64
	value V
}

// Len counts the values.
func (t *Table[V]) Len() int { return t.len }

func (t *Table[V]) entryOf(hash uint64) **leaf[V] { return &t.directory[hash>>(64-t.depth)] }
func (t *Table[V]) leafOf(hash uint64) *leaf[V]   { return *t.entryOf(hash) }

// leafToChange is leafOf for a writer.
func (t *Table[V]) leafToChange(hash uint64) *leaf[V] {
	l := t.leafOf(hash)
	if l.era != t.era {
		l = &leaf[V]{slices.Clone(l.slots), l.depth, t.era}
		t.assign(l, hash)
	}
	return l
}

// near returns the first of the window's slots among which a hash most likely belongs, or 0 in a smaller
// leaf. Since hashes are even, the hash itself says roughly where that is.
func (l *leaf[V]) near(hash uint64) int {
	guess, _ := bits.Mul64(hash<<(l.depth%64), uint64(len(l.slots)))
	return max(min(int(guess)-window/2, len(l.slots)-window), 0)
}

// below is 1 or 0. A branch would often be mispredicted.
func below(a, b uint64) int {
	_, less := bits.Sub64(a, b, 0)
	return int(less)
}

// seek returns the first slot whose hash is not less.
func (l *leaf[V]) seek(hash uint64) int {
	slots, i := l.slots, l.near(hash)
	if len(slots) >= window {
		w := (*[window]slot[V])(slots[i:])
		i += below(w[0].hash, hash) + below(w[1].hash, hash) + below(w[2].hash, hash) + below(w[3].hash, hash) +
			below(w[4].hash, hash) + below(w[5].hash, hash) + below(w[6].hash, hash) + below(w[7].hash, hash)
	}
	for i < len(slots) && slots[i].hash < hash {
		i++
	}
	for i > 0 && slots[i-1].hash >= hash {
		i--
	}
	return i
}

func (l *leaf[V]) find(hash uint64, name []byte) (i int, found bool) {
	for i = l.seek(hash); i < len(l.slots) && l.slots[i].hash == hash; i++ {
		if order := l.slots[i].value.CompareName(name); order >= 0 {
			return i, order == 0
		}
	}
	return i, false
}

// Get returns the value of a name.
func (t *Table[V]) Get(hash uint64, name []byte) (value V, found bool) {
	if t.len > 0 {
		l := t.leafOf(hash)
		if i, found := l.find(hash, name); found {
			return l.slots[i].value, true
		}
	}
	return value, false
}

// Put adds a value, or replaces and returns the one of the same name.
func (t *Table[V]) Put(hash uint64, name []byte, value V) (old V, replaced bool) {
	if t.directory == nil {
		t.directory, t.deepest = []*leaf[V]{{}}, 1
	}
	l := t.leafToChange(hash)
	i, found := l.find(hash, name)
	if found {
		old, l.slots[i].value = l.slots[i].value, value
		return old, true
	}
	if len(l.slots) >= splitAt {
		t.split(l, hash)
		l = t.leafOf(hash)
		i, _ = l.find(hash, name)
	}
	l.slots = slices.Insert(l.slots, i, slot[V]{hash, value})
	t.len++
	return old, false
}

// Delete removes and returns the value of a name.
func (t *Table[V]) Delete(hash uint64, name []byte) (old V, found bool) {
	if t.len == 0 {
		return old, false
	}
	l := t.leafToChange(hash)
	i, found := l.find(hash, name)
	if found {
		old = l.slots[i].value
		l.slots = slices.Delete(l.slots, i, i+1)
		t.len--
		t.merge(l, hash)
	}
	return old, found
}

// split halves a leaf, which the hash falls in, until no part is full.
func (t *Table[V]) split(l *leaf[V], hash uint64) {
	if len(l.slots) < splitAt || l.depth == t.depth && len(t.directory) > maxSparseness*t.len {
		return
	}
	if l.depth == t.depth {
		t.resize(t.depth + 1)
	}
	half := uint64(1) << (63 - l.depth)
	middle := hash&^(half-1) | half
	at := l.seek(middle)
	upper := &leaf[V]{append(make([]slot[V], 0, max(splitAt, len(l.slots)-at)), l.slots[at:]...), l.depth + 1, t.era}
	l.slots, l.depth = slices.Delete(l.slots, at, len(l.slots)), l.depth+1
	if t.assign(upper, middle); l.depth == t.depth {
		t.deepest += 2
	}
	t.split(l, middle-1)
	t.split(upper, middle)
}

// merge joins a leaf, which the hash falls in, with its neighbours while they are nearly empty.
func (t *Table[V]) merge(l *leaf[V], hash uint64) {
	for l.depth > 0 && len(l.slots) <= mergeAt {
		half := uint64(1) << (64 - l.depth)
		lower, upper := t.leafOf(hash&^half), t.leafOf(hash|half)
		if lower.depth != upper.depth || len(lower.slots)+len(upper.slots) > mergeAt {
			return
		}
		if l.depth == t.depth {
			t.deepest -= 2
		}
		l = &leaf[V]{slices.Concat(lower.slots, upper.slots), l.depth - 1, t.era}
		if t.assign(l, hash); t.deepest == 0 {
			t.resize(t.depth - 1)
		}
	}
}

// assign gives a leaf the run of the directory that the hash falls in.
func (t *Table[V]) assign(l *leaf[V], hash uint64) {
	run := uint64(1) << (t.depth - l.depth)
	first := hash >> (64 - t.depth) &^ (run - 1)
	for i := range run {
		t.directory[first+i] = l
	}
}

// resize doubles or halves the directory.
func (t *Table[V]) resize(depth uint8) {
	directory, halving := make([]*leaf[V], 1<<depth), depth < t.depth
	t.deepest = 0
	for i := range directory {
		directory[i] = t.leafOf(uint64(i) << (64 - depth))
		if halving && directory[i].depth == depth {
			t.deepest++
		}
	}
	t.directory, t.depth = directory, depth
}

// Cursor goes through a table in order. The table must not change meanwhile.
type Cursor[V Named] struct {
	table *Table[V]
	rest  []slot[V] // of a leaf
	next  uint64    // where the next leaf starts
	more  bool
}

// Seek returns a cursor at the first value from a hash on.
func (t *Table[V]) Seek(hash uint64) Cursor[V] {
	return Cursor[V]{table: t, next: hash, more: t.len > 0}
}

// Peek returns the value at the cursor, unless that is at the end.
func (c *Cursor[V]) Peek() (hash uint64, value V, found bool) {
	if len(c.rest) == 0 && !c.nextLeaf() {
		return 0, value, false
	}
	return c.rest[0].hash, c.rest[0].value, true
}

// Skip moves past the value that Peek has found.
func (c *Cursor[V]) Skip() { c.rest = c.rest[1:] }

func (c *Cursor[V]) nextLeaf() (found bool) {
	for c.rest = nil; len(c.rest) == 0 && c.more; c.more = c.next != 0 {
		l := c.table.leafOf(c.next)
		c.rest, c.next = l.slots[l.seek(c.next):], (c.next|^uint64(0)>>l.depth)+1
	}
	return len(c.rest) > 0
}

// From yields the values in order, from a hash on. The table must not change meanwhile.
func (t *Table[V]) From(hash uint64) iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		for c := t.Seek(hash); c.nextLeaf(); {
			for _, s := range c.rest {
				if !yield(s.hash, s.value) {
					return
				}
			}
		}
	}
}

// Page visits count values from a hash on, and any more that share the last
// one's hash. It returns the hash to go on from, or 0 at the end.
func (t *Table[V]) Page(from uint64, count int, visit func(V)) (next uint64) {
	last := from
	for hash, value := range t.From(from) {
		if count <= 0 && hash != last {
			return hash
		}
		visit(value)
		last, count = hash, count-1
	}
	return 0
}

// Random returns a value of a table that is not empty. All are equally likely,
// unless whole stretches of hashes have been deleted.
func (t *Table[V]) Random() (value V) {
	for range randomTries {
		at, i := rand.IntN(len(t.directory)), rand.IntN(splitAt)
		// A leaf counts only at the start of its run.
		if l := t.directory[at]; i < len(l.slots) && at&(1<<(t.depth-l.depth)-1) == 0 {
			return l.slots[rand.IntN(len(l.slots))].value
		}
	}
	for from := rand.Uint64(); ; from = 0 {
		for hash := range t.From(from) {
			slots := t.leafOf(hash).slots
			return slots[rand.IntN(len(slots))].value
		}
	}
}

// Clone counts as a write. It copies only the directory: either table copies a
// leaf when it first changes it, so the two need no common lock.
func (t *Table[V]) Clone() Table[V] {
	t.era++
	clone := *t
	clone.directory = slices.Clone(t.directory)
	return clone
}
