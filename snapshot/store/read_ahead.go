package store

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// batchBytes stay in a core's cache.
	batchBytes = 256 << 10
	// batchesAhead bridge the moments when the disk or the visitor is slow.
	batchesAhead = 8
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

// eachAhead is each, with the reading on another core.
func eachAhead(db *pebble.DB, keys span, visit func(key, value []byte) error) (err error) {
	full, empty := make(chan *entries, batchesAhead), make(chan *entries, batchesAhead)
	for range batchesAhead - 1 {
		empty <- new(entries)
	}
	var readErr error
	go func() {
		defer close(full)
		batch := new(entries)
		readErr = each(db, keys, func(key, value []byte) error {
			if batch.add(key, value); len(batch.data) >= batchBytes {
				full <- batch
				if batch = <-empty; batch == nil {
					return errEnough
				}
			}
			return nil
		})
		if batch != nil {
			full <- batch
		}
	}()
	for batch := range full {
		if err != nil {
			continue
		}
		if err = batch.visit(visit); err == nil {
			empty <- batch
		} else {
			close(empty)
		}
	}
	return cmp.Or(err, readErr)
}
