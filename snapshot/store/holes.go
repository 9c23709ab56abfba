package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// hole is a range of keys that damage hides. It takes in all that the damage may
// have overwritten or deleted, so that nothing stale shows through.
type hole struct {
	span
	damage error
}

func (s span) overlaps(other span) bool {
	return bytes.Compare(s.start, other.end) < 0 && bytes.Compare(other.start, s.end) < 0
}

// after is the key that follows another.
func after(key []byte) []byte { return append(slices.Clip(key), 0) }

// tables yields the name of each table's file, and the keys that it spans.
func (s *stopped) tables(yield func(string, span) bool) {
	// DB.SSTables fails if a file is missing. With no writes, the version stays current.
	for _, level := range s.db.DebugCurrentVersion().Levels {
		for table := range level.All() {
			keys := span{table.Smallest().UserKey, table.Largest().UserKey}
			if !table.Largest().IsExclusiveSentinel() {
				keys.end = after(keys.end)
			}
			if !yield(table.TableBacking.DiskFileNum.String()+".sst", keys) {
				return
			}
		}
	}
}

// findHoles checks every block of every table, also those that no read would touch.
func (s *stopped) findHoles() (holes []hole) {
	for name, keys := range s.tables {
		if err := s.checkTable(name, &keys); err != nil {
			holes = append(holes, hole{keys, fmt.Errorf("%s is damaged: %w", name, err)})
		}
	}
	return holes
}

// checkTable narrows the table's span to its damage, if it can tell where that is.
func (s *stopped) checkTable(name string, damaged *span) error {
	file, err := s.opts.FS.Open(s.opts.FS.PathJoin(s.dir, name))
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	var table *sstable.Reader
	if err == nil {
		table, err = sstable.NewReader(context.Background(), readable, s.opts.MakeReaderOptions())
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if err = table.ValidateBlockChecksums(); err != nil && s.salvaging {
		narrow(table, damaged)
	}
	return errors.Join(err, table.Close())
}

// narrow reads a table from both ends. The hole takes the last key before the
// damage too, since Pebble looks one key ahead.
func narrow(table *sstable.Reader, damaged *span) {
	for _, forwards := range []bool{true, false} {
		iter, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
		if err != nil {
			return
		}
		first, next, bound := iter.First, iter.Next, &damaged.start
		if !forwards {
			first, next, bound = iter.Last, iter.Prev, &damaged.end
		}
		var reached []byte
		for entry := first(); entry != nil; entry = next() {
			reached = append(reached[:0], entry.K.UserKey...)
		}
		// A table that has been partly replaced spans less than its file.
		if iter.Close() != nil && bytes.Compare(damaged.start, reached) < 0 && bytes.Compare(reached, damaged.end) < 0 {
			*bound = reached
		}
	}
}

// between returns the spans that no hole touches, in order.
func between(holes []hole) (spans []span) {
	slices.SortFunc(holes, func(a, b hole) int { return bytes.Compare(a.start, b.start) })
	at := everything.start
	for _, h := range append(slices.Clip(holes), hole{span: span{everything.end, everything.end}}) {
		if bytes.Compare(at, h.start) < 0 {
			spans = append(spans, span{at, h.start})
		}
		if bytes.Compare(at, h.end) < 0 {
			at = h.end
		}
	}
	return spans
}

// widen adds the rest of each span that still cannot be read to its end.
func (s *stopped) widen(holes []hole) []hole {
	for _, rest := range between(holes) {
		var reached []byte
		err := each(s.db, rest, func(key, _ []byte) error {
			reached = append(reached[:0], key...)
			return nil
		})
		if err != nil {
			if reached != nil {
				rest.start = reached
			}
			holes = append(holes, hole{rest, describe(s.opts, err)})
		}
	}
	return holes
}

// describe names the file of an error that Pebble blames on one.
func describe(opts *pebble.Options, err error) error {
	if damage := pebble.ExtractDataCorruptionInfo(err); damage != nil {
		return fmt.Errorf("%s is damaged: %w", opts.FS.PathBase(damage.Path), damage.Details)
	}
	return err
}
