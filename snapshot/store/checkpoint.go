package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/filters"
)

// Checkpoint collects changes, in order of object id, until they are
// committed together.
type Checkpoint struct {
	store *Store
	names map[string][]byte // by key; nil deletes
	paths []string
	table *sstable.Writer
	// fence is the end of the last range deletion. The files of one ingestion
	// must not overlap, so the next cannot start before it.
	fence   []byte
	page    [filters.PageSize]byte
	reclaim []uint64 // ids
}

// Write commits, atomically and durably, what fill puts into a checkpoint.
// After an error the store holds either this checkpoint or the one before.
func (s *Store) Write(mark Mark, fill func(*Checkpoint) error) (err error) {
	c := &Checkpoint{store: s, names: map[string][]byte{}}
	defer func() { err = errors.Join(err, c.endTable(), s.opts.FS.RemoveAll(s.incomingDir())) }()
	if err := s.opts.FS.MkdirAll(s.incomingDir(), 0o700); err != nil {
		return err
	}
	if err := fill(c); err != nil {
		return err
	}
	if err := c.writeIndex(mark); err != nil {
		return err
	}
	if err := s.db.Ingest(context.Background(), c.paths); err != nil {
		return err
	}
	for _, id := range c.reclaim {
		if err := s.db.Compact(context.Background(), objectKey(id), arrayKey(id, math.MaxUint16), false); err != nil {
			s.opts.Logger.Errorf("the space of a deleted key will come back later: %v", err)
		}
	}
	return nil
}

// Put stores what changed in an object, and its name.
func (c *Checkpoint) Put(name string, id uint64, delta *filters.Delta) error {
	c.names[string(nameKey(name))] = be.AppendUint64(nil, id)
	if err := c.set(objectKey(id), delta.Header()); err != nil {
		return err
	}
	// A range deletion does not cover entries of the same ingestion.
	for _, array := range delta.Discarded() {
		if err := c.deleteRange(arrayKey(id, array), arrayKey(id, array+1)); err != nil {
			return err
		}
	}
	return delta.EachPage(&c.page, func(array, page int, data []byte) error {
		return c.set(pageKey(id, array, page), data)
	})
}

// Delete removes an object and, unless this checkpoint gives it to another, its
// name. With reclaim its space comes back at once, at the cost of rewriting its
// neighbours; otherwise that waits for Pebble, which an idle store may never need.
func (c *Checkpoint) Delete(name string, id uint64, reclaim bool) error {
	if reclaim {
		c.reclaim = append(c.reclaim, id)
	}
	if key := string(nameKey(name)); c.names[key] == nil {
		c.names[key] = nil
	}
	return c.deleteRange(objectKey(id), objectKey(id+1))
}

// writeIndex gives the mark and the names a file of their own. One that
// reached on to the objects would overlap all that did not change.
func (c *Checkpoint) writeIndex(mark Mark) error {
	if err := c.endTable(); err != nil {
		return err
	}
	value := be.AppendUint64(be.AppendUint64(be.AppendUint32(nil, formatVersion), mark.Position), mark.NextID)
	err := c.set(markKey, value)
	for _, key := range slices.Sorted(maps.Keys(c.names)) {
		if err != nil {
			return err
		}
		if id := c.names[key]; id != nil {
			err = c.set([]byte(key), id)
		} else {
			err = c.table.Delete([]byte(key))
		}
	}
	return errors.Join(err, c.endTable())
}

func (c *Checkpoint) set(key, value []byte) error {
	if c.table != nil && c.table.Raw().EstimatedSize() >= c.store.tableSize && bytes.Compare(key, c.fence) >= 0 {
		if err := c.endTable(); err != nil {
			return err
		}
	}
	if err := c.startTable(); err != nil {
		return err
	}
	return c.table.Set(key, value)
}

func (c *Checkpoint) deleteRange(start, end []byte) error {
	if err := c.startTable(); err != nil {
		return err
	}
	c.fence = end
	return c.table.DeleteRange(start, end)
}

func (c *Checkpoint) startTable() error {
	if c.table != nil {
		return nil
	}
	opts := c.store.opts
	path := opts.FS.PathJoin(c.store.incomingDir(), fmt.Sprintf("%d.sst", len(c.paths)))
	file, err := opts.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	// Syncing as it goes keeps one large sync from stalling the log's.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: opts.BytesPerSync})
	c.paths, c.fence = append(c.paths, path), nil
	c.table = sstable.NewWriter(objstorageprovider.NewFileWritable(file), opts.MakeWriterOptions(0, c.store.db.TableFormat()))
	return nil
}

// endTable syncs and closes the open file, if there is one.
func (c *Checkpoint) endTable() error {
	table := c.table
	if c.table = nil; table == nil {
		return nil
	}
	return table.Close()
}
