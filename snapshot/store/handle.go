package store

import (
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

	mu sync.RWMutex
	// before is the database ahead of an ingestion that is under way, or nil.
	before *pebble.Iterator
}

func (h *handle) newIter() (*pebble.Iterator, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.before != nil {
		return h.before.Clone(pebble.CloneOptions{})
	}
	return h.db.NewIter(nil)
}

// conceal keeps new iterators at the present state until ingest has returned. Pebble gives up the tables that an
// ingestion replaces a moment before it shows the new ones, and an iterator made in between would see neither.
func (h *handle) conceal(ingest func() error) error {
	before, err := h.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer before.Close() //nolint:errcheck // It has read nothing.
	h.stayAt(before)
	defer h.stayAt(nil)
	return ingest()
}

func (h *handle) stayAt(before *pebble.Iterator) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.before = before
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

// followTables comes after each change to the tables.
func (s *Store) followTables() {
	if !s.hasReaders {
		return
	}
	s.following.Lock()
	defer s.following.Unlock()
	if h := s.acquire(); h != nil {
		defer h.readers.Done()
		s.lookups.Follow(h.db)
	}
}

// Usage is what a store takes, and how it is doing.
type Usage struct {
	DiskBytes uint64
	// CacheBytes hold the indexes and some blocks of the files, which reads have found there, or missed.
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
	size, hits, misses := s.lookups.Usage()
	return Usage{m.DiskSpaceUsage(), size + m.BlockCache.Size, hits + m.BlockCache.Hits, misses + m.BlockCache.Misses, int(m.Levels[0].Sublevels)}
}
