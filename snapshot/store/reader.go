package store

import (
	"bytes"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// ErrClosed is the error of reading a store that is not open.
var ErrClosed = errors.New("the checkpoint store is closed")

// handle is a Pebble database, which stays open while it has readers.
type handle struct {
	db      *pebble.DB
	readers sync.WaitGroup
}

// close may be called on nil. The handle must get no more readers.
func (h *handle) close() error {
	if h == nil {
		return nil
	}
	h.readers.Wait()
	return h.db.Close()
}

// readFrom gives new readers another handle, or none, and returns the last.
func (s *Store) readFrom(h *handle) *handle {
	s.reading.Lock()
	defer s.reading.Unlock()
	h, s.readable = s.readable, h
	return h
}

// acquire returns a handle that has been given one more reader, or nil.
func (s *Store) acquire() *handle {
	s.reading.RLock()
	defer s.reading.RUnlock()
	if s.readable != nil {
		s.readable.readers.Add(1)
	}
	return s.readable
}

// Reader shows the Exact keys of one checkpoint, whatever is written later, and keeps
// its files on disk. It is not for concurrent use. The bytes that it gives are valid until
// its next step, and its visitors return false to stop.
type Reader struct {
	store   *Store
	handle  *handle
	iter    *pebble.Iterator
	bounded bool
	key     []byte
}

// NewReader may be called concurrently with any method, and reads no file.
func (s *Store) NewReader() (*Reader, error) {
	h := s.acquire()
	if h == nil {
		return nil, ErrClosed
	}
	iter, err := h.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		h.readers.Done()
		return nil, err
	}
	return &Reader{store: s, handle: h, iter: iter, key: make([]byte, 0, 96)}, nil
}

// Clone returns another reader of the same checkpoint.
func (r *Reader) Clone() (*Reader, error) {
	iter, err := r.iter.Clone(pebble.CloneOptions{})
	if err != nil {
		return nil, err
	}
	r.handle.readers.Add(1)
	return &Reader{store: r.store, handle: r.handle, iter: iter, bounded: r.bounded}, nil
}

// Close lets go of the checkpoint.
func (r *Reader) Close() {
	_ = r.iter.Close() // It repeats the error of a read.
	r.handle.readers.Done()
}

// Read calls fn with a reader of the last checkpoint.
func (s *Store) Read(fn func(*Reader) error) error {
	r, err := s.NewReader()
	if err != nil {
		return err
	}
	defer r.Close()
	return fn(r)
}

func (r *Reader) get(key []byte) (value []byte, found bool, err error) {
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

// Usage is what a store takes, and how it is doing.
type Usage struct {
	DiskBytes uint64
	// CacheBytes hold blocks of the files, which reads have found there, or missed.
	CacheBytes, CacheHits, CacheMisses int64
	// Backlog is how many checkpoints are yet to be merged, each of which a read may have to look at.
	Backlog int
}

// Usage may be called concurrently with any method.
func (s *Store) Usage() Usage {
	h := s.acquire()
	if h == nil {
		return Usage{}
	}
	defer h.readers.Done()
	m := h.db.Metrics()
	return Usage{m.DiskSpaceUsage(), m.BlockCache.Size, m.BlockCache.Hits, m.BlockCache.Misses, int(m.Levels[0].Sublevels)}
}
