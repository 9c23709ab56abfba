package engine

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// image is a key at one point in time. It needs no lock, and its value is released once.
type image struct {
	backup.Key
	value valueImage
}

// valueImage is a value of any type, as backups have it.
type valueImage interface {
	// digest is the same for equal values, whatever their history or data directory.
	digest() uint64
	write(w *backup.Writer, kind Kind)
	release()
}

// image needs the object as a write does.
func (o *object) image(db int) image {
	m := image{Key: backup.Key{Kind: uint8(o.kind), DB: uint8(db), Deadline: int64(o.deadline), Name: o.name()}}
	switch {
	case o.body != nil:
		m.value = o.body.image()
	case o.kind == String:
		m.value = stringImage(bytes.Clone(o.small()))
	default:
		m.value = fieldsImage{Fields{packed: bytes.Clone(o.small()), packedLen: o.packedLen}}
	}
	return m
}

func (m image) write(w *backup.Writer, digest uint64) error {
	w.Key(m.Key)
	m.value.write(w, Kind(m.Kind))
	return w.EndKey(digest)
}

// readValue makes an object from what its image wrote. It is nil after an error.
func (e *Engine) readValue(r *backup.Reader, k backup.Key, limit uint64) *object {
	o := newObject(k.Name, Kind(k.Kind), 0)
	switch o.kind {
	case Bloom, Cuckoo:
		if f := r.Filter(limit); f != nil {
			if e.setBody(o, &filterBody{filter: f}); Kind(f.Kind()) != o.kind {
				r.Damaged("a filter is not of its key's type")
			}
		}
	case String:
		if value := r.Bytes(); len(value) > MaxStringBytes {
			r.Damaged("a string is too long")
		} else {
			e.setString(o, value)
		}
	case Hash, Set:
		e.readFields(r, o)
	default:
		r.Damaged("a key has an unknown type")
	}
	if r.Err() != nil {
		o.release()
		return nil
	}
	return o
}

type filterImage struct{ view *filters.View }

func (m filterImage) write(w *backup.Writer, _ Kind) { w.Filter(m.view) }
func (m filterImage) release()                       { m.view.Release() }

func (m filterImage) digest() uint64 {
	digest := ffkf.DigestOf(m.view)
	return binary.BigEndian.Uint64(digest[:])
}

type stringImage []byte

func (m stringImage) digest() uint64                 { return xxh3.Hash(m) }
func (m stringImage) write(w *backup.Writer, _ Kind) { w.Bytes(m) }
func (m stringImage) release()                       {}

type fieldsImage struct{ Fields }

func (m fieldsImage) release() {}

// digest is a sum, because the order of fields differs from one data directory to the next.
func (m fieldsImage) digest() (sum uint64) {
	m.Each(func(name, value []byte) { sum += xxh3.HashSeed(value, xxh3.Hash(name)) })
	return sum
}

func (m fieldsImage) write(w *backup.Writer, kind Kind) {
	w.Number(uint64(m.Len()))
	m.Each(func(name, value []byte) {
		if w.Bytes(name); kind == Hash {
			w.Bytes(value)
		}
	})
}

func (e *Engine) readFields(r *backup.Reader, o *object) {
	count := r.Number()
	if count == 0 {
		r.Damaged("a hash or a set is empty")
	}
	var name, value []byte
	for ; count > 0 && r.Err() == nil; count-- {
		if name = append(name[:0], r.Bytes()...); o.kind == Hash {
			value = r.Bytes()
		}
		if !e.putField(o, name, value) {
			r.Damaged("a field is repeated")
		}
	}
}
