package store

import (
	"bytes"
	"context"
	"errors"
)

// Checkpoint collects changes until they are committed together. They come by database,
// in order. Within one, the keys of a class come by hash and then by name, its bodies
// by id and then by part, and timers by deadline and then by name.
type Checkpoint struct {
	store      *Store
	mark       Mark
	db         int
	key, value []byte
	flushed    []span
	tables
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
	c := &Checkpoint{store: s, mark: mark, tables: tables{store: s}}
	err := s.opts.FS.MkdirAll(s.incomingDir(), 0o700)
	if err == nil {
		err = fill(c)
	}
	if err = errors.Join(err, c.endAll()); err == nil {
		err = s.readable.conceal(func() error { return ingest(c) })
		s.followTables()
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
	return c.deleteRange(earlier)
}

// Space is the one whose changes are coming.
func (c *Checkpoint) Space() Space { return c.mark.Space(c.db) }

// Read is [Store.Read], which does not show this checkpoint.
func (c *Checkpoint) Read(fn func(*Reader) error) error { return c.store.Read(fn) }

// keyOf is valid until the next call.
func (c *Checkpoint) keyOf(section byte, number uint64, rest []byte) []byte {
	c.key = c.Space().appendKey(c.key[:0], section, number, rest)
	return c.key
}

// Put stores a key or, if it has no kind, deletes it.
func (c *Checkpoint) Put(k Key) error {
	key := c.keyOf(k.Class.names(), k.Hash, k.Name)
	if k.Kind == 0 {
		return c.delete(key)
	}
	c.value = k.appendValue(c.value[:0])
	return c.set(key, c.value)
}

// PutTimer stores a timer.
func (c *Checkpoint) PutTimer(t Timer) error {
	return c.set(c.keyOf(sectionTimers, uint64(t.Deadline), t.Name), nil)
}

// DeleteTimer deletes a timer.
func (c *Checkpoint) DeleteTimer(t Timer) error {
	return c.delete(c.keyOf(sectionTimers, uint64(t.Deadline), t.Name))
}

// PutPart stores a part of a body.
func (c *Checkpoint) PutPart(b Body, part, value []byte) error {
	return c.set(c.keyOf(b.Class.bodies(), b.ID, part), value)
}

// DeletePart deletes a part of a body.
func (c *Checkpoint) DeletePart(b Body, part []byte) error {
	return c.delete(c.keyOf(b.Class.bodies(), b.ID, part))
}

// DeleteParts deletes what earlier checkpoints put from one part up to another.
// It may come ahead of parts that sort before it.
func (c *Checkpoint) DeleteParts(b Body, from, to []byte) error {
	return c.deleteRange(span{bytes.Clone(c.keyOf(b.Class.bodies(), b.ID, from)), bytes.Clone(c.keyOf(b.Class.bodies(), b.ID, to))})
}

// DeleteBody deletes every part of a body of about the given size.
func (c *Checkpoint) DeleteBody(b Body, size uint64) error {
	if size >= largeBody {
		size *= largeWeight
	}
	c.Freed(size)
	return c.deleteRange(c.Space().body(b))
}

// Freed tells of about so many bytes of keys and parts that are deleted, or that values have shrunk by.
func (c *Checkpoint) Freed(size uint64) { c.store.dead[c.db] += size }
