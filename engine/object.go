package engine

import (
	"bytes"
	"slices"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/store"
)

// Kind is the type of a key's value. The values are stored.
type Kind uint8

// The types. A missing key has None.
const (
	None   Kind = 0
	Bloom       = Kind(filters.KindBloom)
	Cuckoo      = Kind(filters.KindCuckoo)
	String Kind = 3
	Hash   Kind = 4
	Set    Kind = 5
)

func (k Kind) isFilter() bool { return k == Bloom || k == Cuckoo }

func (k Kind) class() store.Class {
	if k.isFilter() {
		return store.Filters
	}
	return store.Exact
}

// maxSmall is the most that a value takes beside its name. It bounds the cost
// of editing such a value in place, and of storing it whole at every change.
const maxSmall = 8 << 10

// object is a key and its value, which is either small or a body.
type object struct {
	// data is the name, whose bytes never change, and then a small value.
	data     []byte
	body     body
	deadline Time
	// frozen is the object at the last cut, if a writer got to it before the checkpoint.
	frozen  *frozenObject
	nameLen uint32
	// epoch is when the changes that no checkpoint has taken were made, or 0.
	epoch uint32
	// place is the object's index among its space's changes, during that epoch.
	place uint32
	// timer is its index among the space's timers, while it has a deadline.
	timer     uint32
	weighed   uint32 // what the memory gauge has been told, in weightUnits
	packedLen uint8  // the fields of a small hash or set
	kind      Kind   // None once removed
	marks     marks
}

// marks say how an object stands to the store.
type marks uint8

const (
	stored  marks = 1 << iota // a checkpoint may hold the name
	retimed                   // the deadline has changed since a checkpoint took it
	fetched                   // it is a Run's copy of a key in the store, and in no table
)

func (o *object) is(m marks) bool { return o.marks&m != 0 }

// body is a value that is stored in parts, of which a checkpoint writes those that changed.
type body interface {
	identity() *bodyIdentity
	// bytes is about how much memory it takes when all of it is there, and resident how much it does take.
	bytes() uint64
	resident() uint64
	// length counts a filter's items, the fields of a hash or a set, or a string's bytes.
	length() uint64
	// freeze returns what has changed since the last delta that was stored.
	freeze() delta
	// settle comes after a checkpoint with that next id. It returns the same value, without all that has been frozen.
	settle(nextID uint64) body
	// image returns the value as it is now. It counts as a write.
	image(from shelf) valueImage
	// clone returns a copy, all of which counts as changed.
	clone(e *Engine, from shelf) (body, error)
	release()
}

// loadable is an empty body.
type loadable interface {
	body
	// loader returns a function that fills it from its stored parts, in order.
	loader() func(part, value []byte) error
}

// bodyIdentity goes with a body from name to name.
type bodyIdentity struct {
	id     uint64
	stored bool // a checkpoint may hold parts under the id
}

func (b *bodyIdentity) identity() *bodyIdentity { return b }

// delta is the changes to a body up to a cut. Its methods need no lock: the
// body reads what finish sets only after the next cut.
type delta interface {
	write(out *store.Checkpoint, to store.Body) error
	// finish says whether the checkpoint committed. If not, the next delta covers this one.
	finish(stored bool)
}

func (e *Engine) emptyBody(kind Kind) loadable {
	switch kind {
	case Bloom, Cuckoo:
		return new(filterBody)
	case String:
		return new(longString)
	}
	return e.newFieldTable()
}

// newObject leaves room for a small value of so many bytes.
func newObject(name []byte, kind Kind, room int) *object {
	return &object{data: append(slices.Grow([]byte(nil), len(name)+room), name...), nameLen: uint32(len(name)), kind: kind}
}

func (o *object) name() []byte  { return o.data[:o.nameLen:o.nameLen] }
func (o *object) small() []byte { return o.data[o.nameLen:len(o.data):len(o.data)] }

// CompareName lets a table hold objects.
func (o *object) CompareName(name []byte) int { return bytes.Compare(o.name(), name) }

// splice gives a stretch of the small value a new length, and returns it to be filled.
func (o *object) splice(from, to, length int) []byte {
	old, size := o.data, len(o.data)-(to-from)+length
	from, to = from+int(o.nameLen), to+int(o.nameLen)
	if size > cap(old) || length < to-from && 2*size+32 < cap(old) {
		o.data = append(slices.Grow([]byte(nil), size), old[:from]...)
	}
	o.data = o.data[:size]
	copy(o.data[from+length:], old[to:])
	return o.data[from : from+length]
}

func (o *object) setSmall(value []byte) { copy(o.splice(0, len(o.small()), len(value)), value) }

func (o *object) release() {
	if o.body != nil {
		o.body.release()
	}
}

// valueBytes may be called on nil.
func (o *object) valueBytes() uint64 {
	switch {
	case o == nil:
		return 0
	case o.body != nil:
		return o.body.bytes()
	}
	return uint64(len(o.small()))
}

// bytes is about how much memory the key takes when all of it is there.
func (o *object) bytes() uint64 {
	size := uint64(keyOverhead + cap(o.data))
	if o.body != nil {
		size += o.body.bytes()
	}
	return size
}

// resident is about how much memory the key takes.
func (o *object) resident() uint64 {
	size := uint64(keyOverhead + cap(o.data))
	if o.body != nil {
		size += o.body.resident()
	}
	return size
}

// length is that of [body], for any value. It may be called on nil.
func (o *object) length() int {
	switch {
	case o == nil:
		return 0
	case o.body != nil:
		return int(o.body.length())
	case o.kind == Bloom:
		return int(itemsOf(o.filter()))
	case o.kind == String:
		return len(o.small())
	}
	return int(o.packedLen)
}
