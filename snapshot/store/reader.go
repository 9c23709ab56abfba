package store

import (
	"bytes"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ffkv/ffkv/snapshot/store/internal/lookup"
)

// Reader shows the Exact keys. It is not for concurrent use. The bytes that it gives are
// valid until its next step, and its visitors return false to stop.
type Reader struct {
	store  *Store
	handle *handle
	// iter fixes the checkpoint, and keeps its files on disk. Until there is one, each lookup goes by the last.
	iter    *pebble.Iterator
	bounded bool
	key     []byte
	scratch lookup.Scratch
}

var spareReaders = sync.Pool{New: func() any { return new(Reader) }}

func (s *Store) newReader(h *handle) *Reader {
	r := spareReaders.Get().(*Reader)
	r.store, r.handle, r.iter, r.bounded = s, h, nil, false
	return r
}

// Read calls fn with a reader. Each lookup finds a key as the last checkpoint has it, until fn
// asks for the mark or a range. From then on the reader stays at one checkpoint.
// While one is being committed, each step up to then may see either it or the last.
func (s *Store) Read(fn func(*Reader) error) error {
	h := s.acquire()
	if h == nil {
		return ErrClosed
	}
	r := s.newReader(h)
	defer r.Close()
	return fn(r)
}

// Pin returns a reader that stays at the last checkpoint. It may be called concurrently with any method, and reads no file.
func (s *Store) Pin() (*Reader, error) {
	h := s.acquire()
	if h == nil {
		return nil, ErrClosed
	}
	r := s.newReader(h)
	return r.unlessFailed(r.pin())
}

func (r *Reader) pin() (err error) {
	if r.iter == nil {
		r.iter, err = r.handle.newIter()
	}
	return err
}

// Clone returns another reader of a pinned one's checkpoint.
func (r *Reader) Clone() (_ *Reader, err error) {
	r.handle.readers.Add(1)
	clone := r.store.newReader(r.handle)
	clone.iter, err = r.iter.Clone(pebble.CloneOptions{})
	clone.bounded = r.bounded
	return clone.unlessFailed(err)
}

func (r *Reader) unlessFailed(err error) (*Reader, error) {
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close lets go of the checkpoint. The reader must not be used again.
func (r *Reader) Close() {
	const mostKept = 64 << 10
	if r.iter != nil {
		_ = r.iter.Close() // It repeats the error of a read.
	}
	r.store.lookups.Count(&r.scratch)
	r.handle.readers.Done()
	if r.store, r.handle, r.iter = nil, nil, nil; r.scratch.Bytes()+cap(r.key) <= mostKept {
		spareReaders.Put(r)
	}
}

// get is for a key that no range deletion has covered. Those take only
// bodies, generations and parts of filters, which are never asked for again.
func (r *Reader) get(key []byte) (value []byte, found bool, err error) {
	if r.iter == nil {
		if value, found, knows := r.store.lookups.Get(&r.scratch, key); knows {
			return value, found, nil
		}
	}
	if err := r.pin(); err != nil {
		return nil, false, err
	}
	if r.bounded {
		r.bounded = false
		r.iter.SetBounds(nil, nil)
	}
	if found = r.iter.SeekPrefixGE(key); found {
		value, err = r.iter.ValueAndErr()
	} else {
		err = r.iter.Error()
	}
	return value, found && err == nil, describe(r.store.opts, err)
}

func (r *Reader) each(keys span, visit func(number uint64, rest, value []byte) bool) error {
	if err := r.pin(); err != nil {
		return err
	}
	r.bounded = true
	r.iter.SetBounds(keys.start, keys.end)
	for valid := r.iter.First(); valid; valid = r.iter.Next() {
		value, err := r.iter.ValueAndErr()
		if err != nil {
			return describe(r.store.opts, err)
		}
		if len(r.iter.Key()) < sectionSize+8 {
			return ErrMalformed
		}
		if number, rest := cutKey(r.iter.Key()); !visit(number, rest, value) {
			break
		}
	}
	return describe(r.store.opts, r.iter.Error())
}

// Mark is that of the checkpoint.
func (r *Reader) Mark() (Mark, error) {
	if err := r.pin(); err != nil {
		return Mark{}, err
	}
	value, _, err := r.get(markKey)
	if err != nil {
		return Mark{}, err
	}
	return parseMark(value)
}

// Key looks a name up. A missing key has no kind.
func (r *Reader) Key(in Space, hash uint64, name []byte) (Key, error) {
	r.key = in.appendKey(r.key[:0], sectionNames, hash, name)
	value, found, err := r.get(r.key)
	k := Key{Class: Exact, Hash: hash, Name: name}
	if found && (!k.parseValue(value) || k.Kind == 0) {
		return k, ErrMalformed
	}
	return k, err
}

// Keys visits keys in order, from a hash on.
func (r *Reader) Keys(in Space, from uint64, visit func(Key) bool) error {
	var malformed error
	err := r.each(span{in.appendKey(nil, sectionNames, from, nil), in.appendSection(nil, sectionNames+1)}, func(hash uint64, name, value []byte) bool {
		k := Key{Class: Exact, Hash: hash, Name: name}
		if !k.parseValue(value) {
			malformed = ErrMalformed
		}
		return malformed == nil && visit(k)
	})
	return errors.Join(err, malformed)
}

// Timers visits timers in order, from one on. Their names are the visitor's to keep.
func (r *Reader) Timers(in Space, from Timer, visit func(Timer) bool) error {
	keys := span{in.appendKey(nil, sectionTimers, uint64(from.Deadline), from.Name), in.appendSection(nil, sectionTimers+1)}
	return r.each(keys, func(deadline uint64, name, _ []byte) bool { return visit(Timer{int64(deadline), bytes.Clone(name)}) })
}

// Part looks up a part of a body.
func (r *Reader) Part(in Space, id uint64, part []byte) (value []byte, found bool, err error) {
	r.key = in.appendKey(r.key[:0], sectionBodies, id, part)
	return r.get(r.key)
}

// Parts visits the parts of a body in order, from one on.
func (r *Reader) Parts(in Space, id uint64, from []byte, visit func(part, value []byte) bool) error {
	keys := in.body(Body{Exact, id})
	keys.start = append(keys.start, from...)
	return r.each(keys, func(_ uint64, part, value []byte) bool { return visit(part, value) })
}
