package engine

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/snapshot/store"
)

// fieldsView reads a storedFields, with no lock. It is also its delta.
type fieldsView struct {
	source
	seed    hashSeed
	count   int
	layers  []*fieldLayer // oldest first
	home    home
	origins []home
}

// homeIn finds the fields that the layers lie on. A checkpoint has each body whose id had been given at its cut.
func (v *fieldsView) homeIn(r *store.Reader) (home, error) {
	if v.origins == nil {
		return v.home, nil
	}
	mark, err := r.Mark()
	in := v.home
	for i := 0; i < len(v.origins) && in.id >= mark.NextID; i++ {
		in = v.origins[i]
	}
	return in, err
}

func (v *fieldsView) changed(hash uint64, name []byte) (change fieldChange, found bool) {
	for i := len(v.layers) - 1; i >= 0 && !found; i-- {
		change, found = v.layers[i].Get(hash, name)
	}
	return change, found
}

// wantedField is a name by its place among others.
type wantedField struct {
	hash  uint64
	place int
}

// want takes every step-th name.
func (v *fieldsView) want(wanted []wantedField, names [][]byte, step int) []wantedField {
	for i := 0; i < len(names); i += step {
		wanted = append(wanted, wantedField{v.seed.hash(names[i]), i})
	}
	return wanted
}

// lookUp visits the value of each name that is wanted, in turn. The bytes are valid during the visit.
func (v *fieldsView) lookUp(names [][]byte, wanted []wantedField, visit func(place int, value []byte, found bool)) {
	next := 0
	// visitChanged stops at a name that only the store can answer for.
	visitChanged := func() (more bool) {
		for ; next < len(wanted); next++ {
			if next%PrefetchKeys == 0 && len(wanted)-next >= minPrefetch {
				v.warm(wanted[next:min(next+PrefetchKeys, len(wanted))])
			}
			w := wanted[next]
			change, found := v.changed(w.hash, names[w.place])
			if !found {
				return true
			}
			_, value := change.split()
			visit(w.place, value, !change.removed)
		}
		return false
	}
	if !visitChanged() {
		return
	}
	v.read(func(r *store.Reader) error {
		in, err := v.homeIn(r)
		for part, more := make([]byte, 0, 64), true; more && err == nil; {
			var value []byte
			var found bool
			w := wanted[next]
			part = appendFieldPart(part[:0], w.hash, names[w.place])
			if value, found, err = r.Part(in.Space, in.id, part); err == nil {
				visit(w.place, value, found)
				next++
				more = visitChanged()
			}
		}
		return err
	})
}

func (v *fieldsView) warm(wanted []wantedField) {
	var probes [PrefetchKeys]ordered.Probe[fieldChange]
	for _, layer := range v.layers {
		for i, w := range wanted {
			probes[i] = ordered.Probe[fieldChange]{Table: &layer.Table, Hash: w.hash}
		}
		ordered.Warm(probes[:len(wanted)], make([]fieldChange, 0, PrefetchKeys))
	}
}

// values is lookUp for all names.
func (v *fieldsView) values(names [][]byte, visit func(value []byte, found bool)) {
	v.lookUp(names, v.want(make([]wantedField, 0, PrefetchKeys), names, 1), func(_ int, value []byte, found bool) { visit(value, found) })
}

// sizes gives that of the value of every step-th name. It asks in the store's order, so that one table serves many in turn.
func (v *fieldsView) sizes(sizes []int, names [][]byte, step int) []int {
	wanted := v.want(make([]wantedField, 0, PrefetchKeys), names, step)
	slices.SortFunc(wanted, func(a, b wantedField) int { return cmp.Compare(a.hash, b.hash) })
	sizes = slices.Grow(sizes[:0], len(wanted))[:len(wanted)]
	v.lookUp(names, wanted, func(place int, value []byte, found bool) {
		if sizes[place/step] = absent; found {
			sizes[place/step] = len(value)
		}
	})
	return sizes
}

func (v *fieldsView) get(name []byte) (value []byte, found bool) {
	v.values([][]byte{name}, func(stored []byte, there bool) { value, found = v.keep(stored), there })
	return value, found
}

func (v *fieldsView) over(stream fieldStream, from uint64) fieldStream {
	for _, layer := range v.layers {
		stream = overlaid(stream, &layer.Table, from)
	}
	return stream
}

// page is [ordered.Table.Page]. The bytes are valid during the visit.
func (v *fieldsView) page(from uint64, count int, visit fieldVisitor) (next uint64) {
	v.read(func(r *store.Reader) error {
		in, err := v.homeIn(r)
		if err != nil {
			return err
		}
		last := from
		return v.over(streamStored(r, in, from), from)(func(f streamedField) bool {
			switch {
			case f.removed:
			case count <= 0 && f.hash != last:
				next = f.hash
			default:
				visit(f.name, f.value)
				last, count = f.hash, count-1
			}
			return next == 0
		})
	})
	return next
}

// keep copies bytes that a visitor has been given.
func (v *fieldsView) keep(data []byte) []byte {
	v.borrow(len(data))
	return bytes.Clone(data)
}

// sample shuffles so many names that follow a random place. There are at least so many.
func (v *fieldsView) sample(count int) (names [][]byte) {
	keep := func(name, _ []byte) {
		if len(names) < count {
			names = append(names, v.keep(name))
		}
	}
	if v.page(rand.Uint64(), count, keep); len(names) < count {
		v.page(0, count-len(names), keep)
	}
	rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

func (v *fieldsView) write(out *store.Checkpoint, to store.Body) error {
	if v.origins == nil {
		return writeFields(out, to, v.over(noFields, 0))
	}
	return out.Read(func(r *store.Reader) error {
		in, err := v.homeIn(r)
		if err != nil {
			return err
		}
		if in.id == to.ID { // A checkpoint that was thought to have failed has made the copy.
			return writeFields(out, to, v.over(noFields, 0))
		}
		return writeFields(out, to, v.over(streamStored(r, in, 0), 0))
	})
}

// finish has nothing to do: the layers stay until the body settles.
func (*fieldsView) finish(bool) {}
