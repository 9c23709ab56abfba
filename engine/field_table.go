package engine

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/snapshot/store"
)

// field is a name, after its length, and then a value. Tables share it, so it
// never changes. It is a string only because that has the smaller header.
type field string

func newField(name, value []byte) field {
	data := append(appendBytes(make([]byte, 0, prefixedSize(name)+len(value)), name), value...)
	return field(unsafe.String(unsafe.SliceData(data), len(data)))
}

func (f field) data() []byte { return unsafe.Slice(unsafe.StringData(string(f)), len(f)) }

func (f field) split() (name, value []byte) {
	name, value, _ = cutBytes(f.data())
	return name, value
}

// CompareName lets a table hold fields.
func (f field) CompareName(other []byte) int {
	name, _ := f.split()
	return bytes.Compare(name, other)
}

func (f field) bytes() uint64 { return uint64(len(f)) + tableSlotBytes }

// fieldChange is a field as it now is, or as it last was.
type fieldChange struct {
	field
	removed bool
	fresh   bool // what lies below the change has no such field
}

// fieldTable is the body of a hash or a set.
type fieldTable struct {
	bodyIdentity
	seed   hashSeed
	fields ordered.Table[field]
	size   uint64

	// changed is since the last cut, or nil until a cut has taken all the fields.
	changed *ordered.Table[fieldChange]
	// unsaved is what checkpoints have failed to store.
	unsaved *ordered.Table[fieldChange]
}

func (e *Engine) newFieldTable() *fieldTable { return &fieldTable{seed: e.seed} }

func (t *fieldTable) get(name []byte) (value []byte, found bool) {
	f, found := t.fields.Get(t.seed.hash(name), name)
	_, value = f.split()
	return value, found
}

func (t *fieldTable) put(name, value []byte) (added bool) {
	hash, f := t.seed.hash(name), newField(name, value)
	if t.changed != nil {
		t.changed.Put(hash, name, fieldChange{field: f})
	}
	return t.insert(hash, name, f)
}

func (t *fieldTable) insert(hash uint64, name []byte, f field) (added bool) {
	old, replaced := t.fields.Put(hash, name, f)
	if t.size += f.bytes(); replaced {
		t.size -= old.bytes()
	}
	return !replaced
}

// insertAll takes up to PrefetchKeys fields for a table that no cut has seen, and reports whether all were new.
func (t *fieldTable) insertAll(fields []field) (added bool) {
	var hashes [PrefetchKeys]uint64
	var probes [PrefetchKeys]ordered.Probe[field]
	for i, f := range fields {
		name, _ := f.split()
		hashes[i] = t.seed.hash(name)
		probes[i] = ordered.Probe[field]{Table: &t.fields, Hash: hashes[i], ToPut: true}
	}
	ordered.Warm(probes[:len(fields)], nil)
	added = true
	for i, f := range fields {
		name, _ := f.split()
		added = t.insert(hashes[i], name, f) && added
	}
	return added
}

// remove takes a field that is there.
func (t *fieldTable) remove(name []byte) {
	hash := t.seed.hash(name)
	old, _ := t.fields.Delete(hash, name)
	if t.size -= old.bytes(); t.changed != nil {
		t.changed.Put(hash, name, fieldChange{field: old, removed: true})
	}
}

func (t *fieldTable) bytes() uint64    { return t.size }
func (t *fieldTable) resident() uint64 { return t.size }
func (t *fieldTable) length() uint64   { return uint64(t.fields.Len()) }
func (t *fieldTable) release()         {}

func (t *fieldTable) settle(uint64) body {
	if !t.stored {
		return t
	}
	changes := &fieldLayer{Table: *t.changed}
	for _, change := range t.changed.From(0) {
		changes.bytes += change.bytes()
	}
	return &storedFields{bodyIdentity: t.bodyIdentity, seed: t.seed, count: t.fields.Len(), size: t.size, changes: changes}
}

func (t *fieldTable) image(shelf) valueImage {
	return fieldsImage{Fields{table: &fieldTable{fields: t.fields.Clone()}}}
}

func (t *fieldTable) clone(*Engine, shelf) (body, error) {
	return &fieldTable{seed: t.seed, fields: t.fields.Clone(), size: t.size}, nil
}

func (t *fieldTable) loader() func(part, value []byte) error {
	t.changed = new(ordered.Table[fieldChange])
	return func(part, value []byte) error {
		if len(part) < 8 || binary.BigEndian.Uint64(part) != t.seed.hash(part[8:]) {
			return store.ErrMalformed
		}
		t.insert(binary.BigEndian.Uint64(part), part[8:], newField(part[8:], value))
		return nil
	}
}

func (t *fieldTable) freeze() delta {
	changed := t.changed
	if t.changed = new(ordered.Table[fieldChange]); changed == nil {
		return &firstFields{t, t.fields.Clone()}
	}
	return &fieldDelta{t, changed}
}
