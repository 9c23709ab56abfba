package store

import (
	"bytes"
	"context"
	"errors"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A body from largeBody on counts largeWeight times as dead, since whoever
	// deletes one expects to see the space. Compacting it on its own would not do:
	// that rewrites all that the files around it overlap, however small it is.
	largeBody, largeWeight = 1 << 20, 8
	// minDead is the least deleted data for which a database is compacted.
	minDead = 64 << 10
	// restFactor keeps attempts that fail to a small part of the time.
	restFactor = 10
)

var errEnough = errors.New("the slice is large enough")

// garbage is what is deleted and still on disk.
type garbage struct {
	dead    [Databases]uint64 // about how many bytes of each database
	flushed []span
	// squeezed says that everything has been rewritten since the disk became full.
	squeezed  bool
	notBefore time.Time
}

// Reclaim gives back the space of flushed databases, and of each that is half dead, so the
// cost follows what was deleted. Pebble on its own may never do so in an idle store. On a full
// disk it takes less, and at first nothing, since there may be old versions of pages.
// What it cannot do, or is told to stop, is left for a later call.
func (s *Store) Reclaim(stop <-chan struct{}) {
	started := time.Now()
	if s.db == nil || started.Before(s.notBefore) {
		return
	}
	// Pebble's own compactions come first, so one that keeps failing would hold these up for ever.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.stopReclaiming.Store(&cancel)
	if err := s.reclaim(ctx, stop); err != nil {
		s.notBefore = time.Now().Add(max(time.Second, restFactor*time.Since(started)))
		s.opts.Logger.Infof("the space of deleted keys will come back later: %v", err)
	}
}

func (s *Store) reclaim(ctx context.Context, stop <-chan struct{}) error {
	free := s.available()
	full := free < s.minFree
	compact := func(keys span, size uint64) error {
		if free < size+s.minFree {
			return s.rewrite(keys, stop)
		}
		return s.db.Compact(ctx, keys.start, keys.end, false)
	}
	for ; len(s.flushed) > 0; s.flushed = s.flushed[1:] {
		if err := compact(s.flushed[0], 0); err != nil {
			return err
		}
	}
	for db, generation := range s.mark.Generations {
		wanted := full && (!s.squeezed || s.dead[db] >= s.minFree/8)
		if !wanted && s.dead[db] < minDead {
			continue
		}
		whole := span{appendSpace(nil, db, generation), appendSpace(nil, db, generation+1)}
		size, err := s.db.EstimateDiskUsage(whole.start, whole.end)
		if err == nil && size > 0 && (wanted || s.dead[db] >= size/2) {
			if err = compact(whole, size); err == nil {
				s.dead[db] = 0
			}
		}
		if err != nil {
			return err
		}
	}
	s.squeezed = full
	return nil
}

// available is a great deal if the filesystem does not say.
func (s *Store) available() uint64 {
	if usage, err := s.opts.FS.GetDiskUsage(s.dir); err == nil {
		return usage.AvailBytes
	}
	return math.MaxInt64
}

// rewrite replaces keys with themselves, a table at a time. A compaction frees
// nothing until it has ended, and a small table above may draw all below into one.
func (s *Store) rewrite(keys span, stop <-chan struct{}) (err error) {
	for start := keys.start; !bytes.Equal(start, keys.end) && err == nil; {
		select {
		case <-stop:
			return context.Canceled
		default:
			start, err = s.rewriteSlice(span{start, keys.end})
		}
	}
	return err
}

func (s *Store) rewriteSlice(keys span) (end []byte, err error) {
	end = keys.end
	var size uint64
	err = s.withTables(s.mark, func(c *Checkpoint) error {
		err := each(s.db, keys, func(key, value []byte) error {
			if size >= s.tableSize {
				end = bytes.Clone(key)
				return errEnough
			}
			size += uint64(len(key) + len(value))
			return c.set(key, value)
		})
		if err == errEnough { //nolint:errorlint // Joined to another, it is a failure.
			return nil
		}
		return err
	}, func(paths []string) error {
		_, err := s.db.IngestAndExcise(context.Background(), paths, nil, nil, pebble.KeyRange{Start: keys.start, End: end})
		return err
	})
	return end, err
}
