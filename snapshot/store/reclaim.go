package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A body from largeBody on counts largeWeight times as dead, since whoever
	// deletes one expects to see the space. Compacting it on its own would not do:
	// that rewrites all that the files around it overlap, however small it is.
	largeBody, largeWeight = 1 << 20, 8
	// minDead is the least deleted data for which a database is rewritten.
	minDead = 64 << 10
	// restFactor keeps work that may free nothing to a small part of the time.
	restFactor = 10
	// compactionWait bounds a step. Pebble's own compactions come first, and one may keep failing.
	compactionWait = 2 * time.Second
)

// Need is how badly disk space is needed.
type Need uint8

const (
	// Usual takes flushed databases, and each that is half dead, so the cost follows
	// what was deleted. Pebble on its own may never compact an idle store.
	Usual Need = iota
	// Low takes a database that has a little that is dead.
	Low
	// Starved takes all, since there may be old versions of pages.
	Starved
)

var errEnough = errors.New("the slice is large enough")

// garbage is what is deleted and still on disk.
type garbage struct {
	dead    [Databases]uint64 // about how many bytes of each database
	pending []span            // that are yet to be rewritten

	compaction *compaction   // that has not been seen to end
	patience   time.Duration // for one

	written  uint64 // about how many bytes, since all was last rewritten
	squeezed bool
	// Neither a failure nor a rewrite of all is repeated before these.
	retryAt, squeezeAt time.Time
}

// Reclaim does one short step of giving back the space of what is deleted, and reports
// whether another should follow. What fails is left for a later call.
func (s *Store) Reclaim(need Need) (more bool) {
	started := time.Now()
	if s.db == nil || started.Before(s.retryAt) {
		return false
	}
	err := s.plan(need)
	if err == nil && len(s.pending) > 0 {
		err = s.step()
		if s.squeezeAt.Before(started) {
			s.squeezeAt = started
		}
		s.squeezeAt = s.squeezeAt.Add(restFactor * time.Since(started))
	}
	if err != nil {
		s.retryAt = time.Now().Add(max(time.Second, restFactor*time.Since(started)))
		s.opts.Logger.Infof("the space of deleted keys will come back later: %v", err)
	}
	return err == nil && len(s.pending) > 0
}

func (s *Store) plan(need Need) error {
	if len(s.pending) > 0 {
		return nil
	}
	squeeze := need == Starved && (!s.squeezed || s.written >= s.minFree/8) && time.Now().After(s.squeezeAt)
	if squeeze {
		s.squeezed, s.written = true, 0
	}
	for db, generation := range s.mark.Generations {
		wanted := squeeze || need > Usual && s.dead[db] >= s.minFree/8
		if !wanted && s.dead[db] < minDead {
			continue
		}
		whole := span{appendSpace(nil, db, generation), appendSpace(nil, db, generation+1)}
		size, err := s.diskUsage(whole)
		if err != nil {
			return err
		}
		if size > 0 && (wanted || s.dead[db] >= size/2) {
			s.pending, s.dead[db] = append(s.pending, whole), 0
		}
	}
	return nil
}

// diskUsage does without DB.EstimateDiskUsage, which races with the picking of compactions.
func (s *Store) diskUsage(keys span) (size uint64, err error) {
	levels, err := s.db.SSTables(pebble.WithKeyRangeFilter(keys.start, keys.end), pebble.WithApproximateSpanBytes())
	for _, table := range slices.Concat(levels...) {
		size += table.ApproximateSpanBytes
	}
	return size, err
}

// step compacts what is left of a span if that is little, which also frees the tables that it only shares.
func (s *Store) step() error {
	keys := &s.pending[0]
	size, err := s.diskUsage(*keys)
	if err != nil {
		return err
	}
	end := keys.end
	if size <= 2*s.tableSize && s.available() >= s.minFree {
		err = s.compact(*keys)
	} else {
		end, err = s.rewriteSlice(*keys)
	}
	if err != nil {
		return err
	}
	if keys.start = end; bytes.Equal(end, keys.end) {
		s.pending = s.pending[1:]
	}
	return nil
}

// compaction is one that the store has asked Pebble for.
type compaction struct {
	ended chan error
	// cancel is only for when the scheduler has stopped. Pebble panics on starting a compaction that it had picked before.
	cancel context.CancelFunc
}

// compact waits for a while. If that is not enough, the compaction stays in line, ahead of the next.
func (s *Store) compact(keys span) error {
	timeout := time.After(s.patience)
	for asked := false; ; {
		if s.compaction == nil {
			ctx, cancel := context.WithCancel(context.Background())
			c := &compaction{make(chan error, 1), cancel}
			s.compaction, asked = c, true
			go func() { c.ended <- s.db.Compact(ctx, keys.start, keys.end, false) }()
		}
		select {
		case <-timeout:
			return errors.New("a compaction is taking long")
		case err := <-s.compaction.ended:
			s.compaction.cancel()
			if s.compaction = nil; asked {
				return err
			}
		}
	}
}

// rewriteSlice replaces a table's worth of keys with themselves. A compaction frees
// nothing until it has ended, and a small table above may draw all below into one.
func (s *Store) rewriteSlice(keys span) (end []byte, err error) {
	end = keys.end
	err = s.withTables(s.mark, func(c *Checkpoint) error {
		err := each(s.db, keys, func(key, value []byte) error {
			if c.size >= s.tableSize {
				end = bytes.Clone(key)
				return errEnough
			}
			return c.set(key, value)
		})
		if err == errEnough { //nolint:errorlint // Joined to another, it is a failure.
			return nil
		}
		return err
	}, func(c *Checkpoint) error {
		_, err := s.db.IngestAndExcise(context.Background(), c.paths, nil, nil, pebble.KeyRange{Start: keys.start, End: end})
		return err
	})
	return end, err
}
