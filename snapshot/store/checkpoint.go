package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Checkpoint collects changes until they are committed together. They come by
// database, in order. Within one, the keys come first, by hash and then by name,
// and then the bodies, by id and then by part.
type Checkpoint struct {
	store *Store
	mark  Mark
	db    int
	paths []string
	table *sstable.Writer
	// section is how the keys of the open file begin. A file that reached from
	// one section into the next would overlap all between that did not change.
	section []byte
	// fence is the end of the last range deletion. The files of one ingestion
	// must not overlap, so the next cannot start before it.
	fence      []byte
	key, value []byte
	flushed    []span
	size       uint64 // of the keys and values that are set
}

type span struct{ start, end []byte }

// Write commits, atomically and durably, what fill puts into a checkpoint for
// each database. After an error the store holds either this checkpoint or the one before.
func (s *Store) Write(mark Mark, fill func(c *Checkpoint, db int) error) error {
	if err := s.Open(); err != nil {
		return err
	}
	return s.withTables(mark, func(c *Checkpoint) error {
		err := c.set(markKey, mark.append(nil))
		for ; c.db < Databases && err == nil; c.db++ {
			if err = c.dropFlushed(); err == nil {
				err = fill(c, c.db)
			}
		}
		return err
	}, func(c *Checkpoint) error {
		err := s.db.Ingest(context.Background(), c.paths)
		if err == nil {
			s.mark, s.pending, s.written = mark, append(c.flushed, s.pending...), s.written+c.size
		}
		return err
	})
}

// withTables has ingest take the files that fill has written.
func (s *Store) withTables(mark Mark, fill, ingest func(*Checkpoint) error) error {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	c := &Checkpoint{store: s, mark: mark}
	err := s.opts.FS.MkdirAll(s.incomingDir(), 0o700)
	if err == nil {
		err = fill(c)
	}
	if err = errors.Join(err, c.endTable()); err == nil {
		err = ingest(c)
	}
	return errors.Join(err, s.opts.FS.RemoveAll(s.incomingDir()))
}

// dropFlushed deletes the database's earlier generations, if it has a new one.
func (c *Checkpoint) dropFlushed() error {
	if c.mark.Generations[c.db] == c.store.mark.Generations[c.db] {
		return nil
	}
	earlier := span{appendSpace(nil, c.db, 0), appendSpace(nil, c.db, c.mark.Generations[c.db])}
	c.flushed, c.store.dead[c.db] = append(c.flushed, earlier), 0
	return c.deleteRange(earlier.start, earlier.end)
}

func (c *Checkpoint) partKey(dst []byte, id uint64, part []byte) []byte {
	return c.mark.appendKey(dst, c.db, sectionBodies, id, part)
}

// Put stores a key or, if it has no kind, deletes it.
func (c *Checkpoint) Put(k Key) error {
	c.key = c.mark.appendKey(c.key[:0], c.db, sectionNames, k.Hash, k.Name)
	if k.Kind == 0 {
		return c.delete(c.key)
	}
	c.value = k.appendValue(c.value[:0])
	return c.set(c.key, c.value)
}

// PutPart stores a part of a body.
func (c *Checkpoint) PutPart(id uint64, part, value []byte) error {
	c.key = c.partKey(c.key[:0], id, part)
	return c.set(c.key, value)
}

// DeletePart deletes a part of a body.
func (c *Checkpoint) DeletePart(id uint64, part []byte) error {
	c.key = c.partKey(c.key[:0], id, part)
	return c.delete(c.key)
}

// DeleteParts deletes what earlier checkpoints put from one part up to another.
// It may come ahead of parts that sort before it.
func (c *Checkpoint) DeleteParts(id uint64, from, to []byte) error {
	return c.deleteRange(c.partKey(nil, id, from), c.partKey(nil, id, to))
}

// DeleteBody deletes every part of a body of about the given size.
func (c *Checkpoint) DeleteBody(id, size uint64) error {
	if size >= largeBody {
		size *= largeWeight
	}
	c.Freed(size)
	return c.deleteRange(c.partKey(nil, id, nil), c.partKey(nil, id+1, nil))
}

// Freed tells of about so many bytes of keys and parts that are deleted, or that values have shrunk by.
func (c *Checkpoint) Freed(size uint64) { c.store.dead[c.db] += size }

func (c *Checkpoint) set(key, value []byte) error {
	if err := c.tableFor(key); err != nil {
		return err
	}
	c.size += uint64(len(key) + len(value))
	return c.table.Set(key, value)
}

func (c *Checkpoint) delete(key []byte) error {
	if err := c.tableFor(key); err != nil {
		return err
	}
	return c.table.Delete(key)
}

func (c *Checkpoint) deleteRange(start, end []byte) error {
	if err := c.enterSection(start); err != nil {
		return err
	}
	c.fence = end
	return c.table.DeleteRange(start, end)
}

// tableFor ends a file that is large enough, if the next can start at key.
func (c *Checkpoint) tableFor(key []byte) error {
	if c.table != nil && c.table.Raw().EstimatedSize() >= c.store.tableSize && bytes.Compare(key, c.fence) >= 0 {
		if err := c.endTable(); err != nil {
			return err
		}
	}
	return c.enterSection(key)
}

func (c *Checkpoint) enterSection(key []byte) error {
	section := key[:min(len(key), sectionSize)]
	if c.table != nil && bytes.Equal(section, c.section) {
		return nil
	}
	if err := c.endTable(); err != nil {
		return err
	}
	c.section = append(c.section[:0], section...)
	opts := c.store.opts
	path := c.store.incomingPath(len(c.paths))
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
