package store

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/snapshot/store/internal/lookup"
)

// filterBlockSize is for pages that are only ever read all at once.
const filterBlockSize = 64 << 10

// favourLoading has compactions keep the pages of filters in large blocks, which load much faster. Shorter
// values stay in small ones, for hybrid storage. Pebble has no block size by key. But it ends a block ahead of
// the class that is nearest to BlockSize or, once it has passed that, ahead of the next. With a tiny BlockSize,
// below which it ends none, only a block whose first value is as long as a page can pass.
func favourLoading(opts *pebble.Options) {
	opts.AllocatorSizeClasses = []int{-lookup.BlockSize, lookup.BlockSize, filterBlockSize}
	opts.Levels[0].BlockSize = 1
}

// tables writes the files of one ingestion. Each section's keys come in order.
type tables struct {
	store *Store
	paths []string
	open  ['z' - 'a' + 1]table // by section
	size  uint64               // of the keys and values that are set
}

type table struct {
	*sstable.Writer
	// section is how its keys begin. A file that reached from one section
	// into the next would overlap all between that did not change.
	section []byte
	// fence is the end of the last range deletion. The files of one ingestion
	// must not overlap, so the next cannot start before it.
	fence []byte
}

func (ts *tables) set(key, value []byte) error {
	t, err := ts.tableFor(key, true)
	if err != nil {
		return err
	}
	ts.size += uint64(len(key) + len(value))
	return t.Set(key, value)
}

func (ts *tables) delete(key []byte) error {
	t, err := ts.tableFor(key, true)
	if err != nil {
		return err
	}
	return t.Delete(key)
}

func (ts *tables) deleteRange(keys span) error {
	t, err := ts.tableFor(keys.start, false)
	if err != nil {
		return err
	}
	t.fence = keys.end
	return t.DeleteRange(keys.start, keys.end)
}

// tableFor ends a file that is large enough, if the next can start at key.
func (ts *tables) tableFor(key []byte, inOrder bool) (*table, error) {
	section, letter := key[:min(len(key), sectionSize)], byte('a')
	if len(section) == sectionSize {
		letter = section[sectionSize-1]
	}
	t := &ts.open[int(letter-'a')%len(ts.open)]
	if t.Writer != nil && bytes.Equal(section, t.section) &&
		(!inOrder || t.Raw().EstimatedSize() < ts.store.tableSize || bytes.Compare(key, t.fence) < 0) {
		return t, nil
	}
	if err := t.end(); err != nil {
		return nil, err
	}
	opts, path := ts.store.opts, ts.store.incomingPath(len(ts.paths))
	file, err := opts.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	// Syncing as it goes keeps one large sync from stalling the log's.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: opts.BytesPerSync})
	format := opts.MakeWriterOptions(0, ts.store.db.TableFormat())
	if letter == sectionFilterBodies {
		format.BlockSize, format.FilterPolicy = filterBlockSize, nil
	} else if ts.store.hasReaders {
		format.Compression = sstable.NoCompression // A compaction soon writes it again.
	}
	ts.paths = append(ts.paths, path)
	*t = table{Writer: sstable.NewWriter(objstorageprovider.NewFileWritable(file), format), section: bytes.Clone(section)}
	return t, nil
}

// end syncs and closes the file, if there is one.
func (t *table) end() error {
	writer := t.Writer
	if t.Writer = nil; writer == nil {
		return nil
	}
	return writer.Close()
}

func (ts *tables) endAll() (err error) {
	for i := range ts.open {
		err = errors.Join(err, ts.open[i].end())
	}
	return err
}
