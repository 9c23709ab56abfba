package engine

import (
	"slices"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/snapshot/store"
)

// absent is the size of the value of a field that is not there.
const absent = -1

const sparePicks = 64

// storedFields is the body of a hash or a set that is in the store, with its changes since.
type storedFields struct {
	bodyIdentity
	seed  hashSeed
	count int
	size  uint64

	changes *fieldLayer   // since the last cut, or nil
	frozen  []*fieldLayer // those before, oldest first, which never change
	// origins are the bodies that this one is a copy of, nearest first. Until a checkpoint has
	// made the copy, its fields are those of the first that the store has.
	origins []home
	// picks are members that the last pop has read and left. They may be gone since.
	picks [][]byte
}

// home is where the parts of a body are.
type home struct {
	store.Space
	id uint64
}

type fieldLayer struct {
	ordered.Table[fieldChange]
	bytes uint64
	// copied is for a copy's. A checkpoint that is under way may put its fresh fields below it.
	copied bool
}

// storedFields is nil for any other value, and may be called on nil.
func (o *object) storedFields() *storedFields {
	if o == nil {
		return nil
	}
	t, _ := o.body.(*storedFields)
	return t
}

func (t *storedFields) bytes() uint64  { return t.size }
func (t *storedFields) length() uint64 { return uint64(t.count) }
func (t *storedFields) release()       {}

func (t *storedFields) resident() uint64 {
	bytes := uint64(loggedSize(t.picks))
	for _, layer := range t.frozen {
		bytes += layer.bytes
	}
	if t.changes != nil {
		bytes += t.changes.bytes
	}
	return bytes
}

// valueSize takes the size that the value had when the operation began.
func (t *storedFields) valueSize(name []byte, before int) int {
	if t.changes != nil {
		if change, found := t.changes.Get(t.seed.hash(name), name); found {
			return change.valueSize()
		}
	}
	return before
}

func (c fieldChange) valueSize() int {
	if c.removed {
		return absent
	}
	_, value := c.split()
	return len(value)
}

// apply takes the size that the value had when the operation began, and reports whether there was none.
func (t *storedFields) apply(name []byte, change fieldChange, before int) (added bool) {
	if t.changes == nil {
		t.changes = new(fieldLayer)
	}
	layer, hash := t.changes, t.seed.hash(name)
	change.fresh = before == absent
	if old, replaced := layer.Get(hash, name); replaced {
		before, change.fresh, layer.bytes = old.valueSize(), old.fresh, layer.bytes-old.bytes()
	}
	layer.Put(hash, name, change)
	layer.bytes += change.bytes()
	if before != absent {
		t.count, t.size = t.count-1, t.size-min(t.size, uint64(prefixedSize(name)+before+tableSlotBytes))
	}
	if !change.removed {
		t.count, t.size = t.count+1, t.size+change.bytes()
	}
	return before == absent
}

// forgetFresh comes after an operation has removed names. Those that only the changes had
// leave no trace, which a set that is used as a queue would have to step over.
func (t *storedFields) forgetFresh(names [][]byte) {
	for i := 0; i < len(names) && t.changes != nil && !t.changes.copied; i++ {
		hash := t.seed.hash(names[i])
		if change, _ := t.changes.Get(hash, names[i]); change.removed && change.fresh {
			t.changes.Delete(hash, names[i])
			t.changes.bytes -= change.bytes()
		}
	}
}

// pick returns so many random members, which are fewer than there are. It reads more, and keeps
// them for the next calls, since on its way to each it may have to step over many that are deleted.
func (t *storedFields) pick(count int, in shelf) [][]byte {
	v := t.view(in)
	for len(t.picks) >= count {
		picks := t.picks[:count]
		if t.picks = t.picks[count:]; !slices.Contains(v.sizes(nil, picks, 1), absent) {
			return picks
		}
	}
	picks := v.sample(min(count+sparePicks, t.count))
	count = min(count, len(picks))
	t.picks = slices.Clone(picks[count:])
	return picks[:count]
}

// view shows the fields until they next change.
func (t *storedFields) view(in shelf) *fieldsView {
	v := &fieldsView{source: in.source, seed: t.seed, count: t.count, layers: t.frozen, home: home{in.Space, t.id}, origins: t.origins}
	if t.changes != nil {
		v.layers = append(slices.Clip(v.layers), t.changes)
	}
	return v
}

func (l *fieldLayer) clone() *fieldLayer { return &fieldLayer{l.Clone(), l.bytes, true} }

func (t *storedFields) image(in shelf) valueImage {
	v := t.view(in)
	if t.changes != nil {
		v.layers[len(v.layers)-1] = t.changes.clone()
	}
	return fieldsImage{Fields{view: v}}
}

func (t *storedFields) clone(e *Engine, in shelf) (body, error) {
	clone := &storedFields{seed: t.seed, count: t.count, size: t.size, frozen: t.frozen, origins: t.origins}
	if t.changes != nil {
		clone.changes = t.changes.clone()
	}
	if t.id < e.cutID { // Otherwise no checkpoint has it without its copy.
		clone.origins = append([]home{{in.Space, t.id}}, t.origins...)
	}
	return clone, nil
}

func (t *storedFields) freeze() delta {
	v := t.view(shelf{})
	t.changes, t.frozen = nil, v.layers
	return v
}

func (t *storedFields) settle(nextID uint64) body {
	if t.frozen = nil; t.stored {
		t.origins = nil
	} else if i := slices.IndexFunc(t.origins, func(in home) bool { return in.id < nextID }); i >= 0 {
		t.origins = t.origins[i : i+1]
	}
	return t
}
