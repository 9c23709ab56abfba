package engine

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
	"github.com/ffkv/ffkv/snapshot/store"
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
	write(w *backup.Writer, kind Kind) (digest uint64)
	release()
}

// image needs the object as a write does.
func (o *object) image(in shelf) image {
	m := image{Kind: uint8(o.kind), DB: uint8(in.DB), Deadline: int64(o.deadline), Name: o.name()}
	switch {
	case o.body != nil:
		m.value = o.body.image(in)
	case o.kind == Bloom:
		m.value = filterImage{filters.Freeze(o.filter())}
	case o.kind == String:
		m.value = stringImage(bytes.Clone(o.small()))
	default:
		m.value = fieldsImage{Fields{packed: bytes.Clone(o.small()), packedLen: o.packedLen}}
	}
	return m
}

// looseValue is the image of an object that nothing can change meanwhile.
func (o *object) looseValue() valueImage {
	if o.kind == String && o.body == nil {
		return (*lentString)(o)
	}
	return o.image(shelf{}).value
}

func (m image) write(w *backup.Writer) (err error) {
	defer catch(&err)
	w.Key(m.Key)
	return w.EndKey(m.value.write(w, Kind(m.Kind)))
}

type filterImage struct{ view *filters.View }

func (m filterImage) release() { m.view.Release() }

func (m filterImage) write(w *backup.Writer, _ Kind) uint64 {
	w.Filter(m.view)
	return m.digest()
}

func (m filterImage) digest() uint64 {
	digest := ffkf.DigestOf(m.view)
	return binary.BigEndian.Uint64(digest[:])
}

type stringImage []byte

func (m stringImage) digest() uint64 { return xxh3.Hash(m) }
func (m stringImage) release()       {}

func (m stringImage) write(w *backup.Writer, _ Kind) uint64 {
	w.Bytes(m)
	return m.digest()
}

// lentString is a small string where it lies. Garbage for each key would make the collector the main cost of an import.
type lentString object

func (m *lentString) value() stringImage { return (*object)(m).small() }
func (m *lentString) digest() uint64     { return m.value().digest() }
func (m *lentString) release()           {}

func (m *lentString) write(w *backup.Writer, kind Kind) uint64 { return m.value().write(w, kind) }

// storedStringImage is read when it is used.
type storedStringImage struct {
	of longString
	in shelf
}

func (m *storedStringImage) digest() uint64 { return stringImage(m.of.read(0, m.in)).digest() }
func (m *storedStringImage) release()       {}

func (m *storedStringImage) write(w *backup.Writer, kind Kind) uint64 {
	return stringImage(m.of.read(0, m.in)).write(w, kind)
}

type fieldsImage struct{ Fields }

func (m fieldsImage) release() {}

// fieldDigest is summed, because the order of fields differs from one data directory to the next.
func fieldDigest(name, value []byte) uint64 { return xxh3.HashSeed(value, xxh3.Hash(name)) }

func (m fieldsImage) digest() (sum uint64) {
	m.Each(func(name, value []byte) { sum += fieldDigest(name, value) })
	return sum
}

func (m fieldsImage) write(w *backup.Writer, kind Kind) (sum uint64) {
	w.Number(uint64(m.Len()))
	left := m.Len()
	m.Each(func(name, value []byte) {
		abortOn(w.Err()) // There may be much more to read.
		if w.Bytes(name); kind == Hash {
			w.Bytes(value)
		}
		sum, left = sum+fieldDigest(name, value), left-1
	})
	if left != 0 {
		abortOn(fmt.Errorf("%w: %w", ErrUnreadable, store.ErrMalformed))
	}
	return sum
}
