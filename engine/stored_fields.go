package engine

import (
	"slices"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/snapshot/store"
)

// absent is the size of the value of a field that is not there.
const absent = -1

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
}

// home is where the parts of a body are.
type home struct {
	store.Space
	id uint64
}

type fieldLayer struct {
	ordered.Table[fieldChange]
	bytes uint64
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

func (t *storedFields) resident() (bytes uint64) {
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
	if old, replaced := t.changes.Put(t.seed.hash(name), name, change); replaced {
		before, t.changes.bytes = old.valueSize(), t.changes.bytes-old.bytes()
	}
	if t.changes.bytes += change.bytes(); before != absent {
		t.count, t.size = t.count-1, t.size-min(t.size, uint64(prefixedSize(name)+before+tableSlotBytes))
	}
	if !change.removed {
		t.count, t.size = t.count+1, t.size+change.bytes()
	}
	return before == absent
}

// view shows the fields until they next change.
func (t *storedFields) view(in shelf) *fieldsView {
	v := &fieldsView{source: in.source, seed: t.seed, count: t.count, layers: t.frozen, home: home{in.Space, t.id}, origins: t.origins}
	if t.changes != nil {
		v.layers = append(slices.Clip(v.layers), t.changes)
	}
	return v
}

// lastingView counts as a write.
func (t *storedFields) lastingView(in shelf) *fieldsView {
	v := t.view(in)
	if t.changes != nil {
		v.layers[len(v.layers)-1] = &fieldLayer{t.changes.Clone(), t.changes.bytes}
	}
	return v
}

func (t *storedFields) image(in shelf) valueImage {
	return fieldsImage{Fields{view: t.lastingView(in)}}
}

func (t *storedFields) clone(_ *Engine, in shelf) (body, error) {
	v := t.lastingView(in)
	return &storedFields{seed: t.seed, count: t.count, size: t.size, frozen: v.layers, origins: append([]home{v.home}, t.origins...)}, nil
}

func (t *storedFields) freeze() delta {
	v := t.view(shelf{})
	t.changes, t.frozen = nil, v.layers
	return v
}

func (t *storedFields) settle() body {
	t.frozen, t.origins = nil, nil
	return t
}
