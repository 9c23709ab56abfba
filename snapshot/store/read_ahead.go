package store

import (
	"bytes"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

const (
	batchBytes = 256 << 10
	// readersAhead keep one visitor busy, if each may be mostAhead batches ahead of it, which is about a table.
	readersAhead, mostAhead = 3, 64
	// Together they hold at most one part in shareAhead of a span, so that data which fits in memory can be loaded.
	shareAhead = 16
)

// entries are keys and values in turn, end to end.
type entries struct {
	data []byte
	ends []int
}

func (e *entries) add(key, value []byte) {
	e.data = append(append(e.data, key...), value...)
	e.ends = append(e.ends, len(e.data)-len(value), len(e.data))
}

func (e *entries) visit(visit func(key, value []byte) error) (err error) {
	for i, start := 0, 0; i < len(e.ends) && err == nil; i, start = i+2, e.ends[i+1] {
		err = visit(e.data[start:e.ends[i]:e.ends[i]], e.data[e.ends[i]:e.ends[i+1]:e.ends[i+1]])
	}
	e.data, e.ends = e.data[:0], e.ends[:0]
	return err
}

// eachAhead is each, with the reading on other cores.
func eachAhead(db *pebble.DB, keys span, visit func(key, value []byte) error) error {
	pieces, size := splitByTables(db, keys)
	r := &readAhead{db: db, quit: make(chan struct{}), spare: sync.Pool{New: func() any { return new(entries) }}}
	r.batches = int(min(max(size/shareAhead/readersAhead/batchBytes, 1), mostAhead))
	defer r.running.Wait()
	defer close(r.quit)
	for streams := []*stream(nil); len(pieces)+len(streams) > 0; streams = streams[1:] {
		for ; len(pieces) > 0 && len(streams) < readersAhead; pieces = pieces[1:] {
			streams = append(streams, r.start(pieces[0]))
		}
		for batch := range streams[0].batches {
			if err := batch.visit(visit); err != nil {
				return err
			}
			if cap(batch.data) < 2*batchBytes {
				r.spare.Put(batch)
			}
		}
		if streams[0].err != nil {
			return streams[0].err
		}
	}
	return nil
}

// splitByTables cuts a span wherever a large table starts, and sums the sizes of those.
func splitByTables(db *pebble.DB, keys span) (pieces []span, size uint64) {
	var starts [][]byte
	for _, level := range db.DebugCurrentVersion().Levels {
		for table := range level.All() {
			start := table.Smallest().UserKey
			if table.Size >= batchBytes && bytes.Compare(start, keys.start) > 0 && (keys.end == nil || bytes.Compare(start, keys.end) < 0) {
				starts, size = append(starts, start), size+table.Size
			}
		}
	}
	slices.SortFunc(starts, bytes.Compare)
	for _, start := range slices.CompactFunc(starts, bytes.Equal) {
		pieces, keys.start = append(pieces, span{keys.start, start}), start
	}
	return append(pieces, keys), size
}

type readAhead struct {
	db      *pebble.DB
	batches int // that a stream holds
	spare   sync.Pool
	quit    chan struct{}
	running sync.WaitGroup
}

// stream is the entries of a span. Its error is set when they have ended.
type stream struct {
	batches chan *entries
	err     error
}

func (r *readAhead) start(keys span) *stream {
	s := &stream{batches: make(chan *entries, r.batches)}
	r.running.Go(func() {
		defer close(s.batches)
		batch := r.spare.Get().(*entries)
		s.err = each(r.db, keys, func(key, value []byte) (err error) {
			if batch.add(key, value); len(batch.data) >= batchBytes {
				err, batch = r.send(s, batch), r.spare.Get().(*entries)
			}
			return err
		})
		_ = r.send(s, batch) // It fails only if nobody listens.
	})
	return s
}

// send follows a batch that has a very large value with empty ones, so that few such are ahead.
func (r *readAhead) send(s *stream, batch *entries) error {
	for range min(max(len(batch.data)/batchBytes, 1), r.batches+1) {
		select {
		case s.batches <- batch:
			batch = new(entries)
		case <-r.quit:
			return errEnough
		}
	}
	return nil
}
