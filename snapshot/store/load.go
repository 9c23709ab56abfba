package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// ErrMalformed is the error of entries that no checkpoint could have written.
var ErrMalformed = errors.New("checkpoint entries do not fit together")

// everything takes in every key that a checkpoint writes.
var everything = span{[]byte{0}, []byte{0xff}}

// Loader takes a checkpoint, in the order in which [Checkpoint] does. It must
// copy the bytes that it keeps.
type Loader interface {
	Mark(Mark)
	Key(db int, k Key) error
	Part(id uint64, part, value []byte) error
	// Finish comes after the last entry.
	Finish() error
}

// stopped is a store that is open only for reading.
type stopped struct {
	db        *pebble.DB
	opts      *pebble.Options
	dir       string
	salvaging bool
}

// Load reads the last checkpoint without changing the store. With no store, or
// an empty one, the loader gets nothing.
func Load(o Options, loader Loader) error {
	return readStopped(o, false, func(s *stopped) error { return s.load(&reader{loader: loader}) })
}

// Verify checks every checksum of the store's tables, without changing it.
func Verify(o Options) error {
	return readStopped(o, false, func(s *stopped) (err error) {
		for _, h := range s.findHoles() {
			err = errors.Join(err, h.damage)
		}
		return err
	})
}

// readStopped does not call read if there is no store.
func readStopped(o Options, salvaging bool, read func(*stopped) error) (err error) {
	if _, err := o.FS.Stat(o.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	s := &stopped{opts: o.pebble(), dir: o.Dir, salvaging: salvaging}
	s.opts.ReadOnly, s.opts.DisableConsistencyCheck = true, salvaging
	// By default damage is fatal. Here the read that finds it fails instead.
	s.opts.EventListener.DataCorruption = func(pebble.DataCorruptionInfo) {}
	if s.db, err = pebble.Open(o.Dir, s.opts); errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil
	}
	if err != nil && !salvaging {
		err = blame(o, err)
	} else if err == nil {
		if err = checkVisible(s.db); err == nil {
			err = read(s)
		}
		err = errors.Join(err, s.db.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was changed, see docs/recovery.md", o.Dir, describe(s.opts, err))
	}
	return nil
}

func (s *stopped) load(r *reader) error {
	spans := []span{{}} // With no bounds, a stray key shows.
	if r.holes != nil {
		spans = between(r.holes)
	}
	for _, span := range spans {
		if err := each(s.db, span, r.read); err != nil {
			return err
		}
	}
	return r.loader.Finish()
}

func each(db *pebble.DB, keys span, visit func(key, value []byte) error) error {
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: keys.start, UpperBound: keys.end})
	if err != nil {
		return err
	}
	for valid := iter.First(); valid && err == nil; valid = err == nil && iter.Next() {
		var value []byte
		if value, err = iter.ValueAndErr(); err == nil {
			err = visit(iter.Key(), value)
		}
	}
	if closing := iter.Close(); closing != nil {
		return errors.Join(err, closing)
	}
	return err
}

type reader struct {
	loader Loader
	mark   *Mark

	// These are for a salvage.
	holes    []hole
	guessing bool // the mark is in a hole, so its generations come from the keys
	lost     func(db int, name []byte)
}

func (r *reader) hides(keys span) bool {
	return slices.ContainsFunc(r.holes, func(h hole) bool { return h.overlaps(keys) })
}

func (r *reader) read(key, value []byte) error {
	if bytes.Equal(key, markKey) {
		mark, err := parseMark(value)
		if r.mark = &mark; err == nil {
			r.loader.Mark(mark)
		}
		return err
	}
	if r.guessing {
		r.guessGeneration(key)
	}
	if r.mark == nil || len(key) < sectionSize+8 || key[0] != prefixSpace || key[1] >= Databases ||
		be.Uint64(key[2:]) != r.mark.Generations[key[1]] {
		return ErrMalformed
	}
	number, rest := be.Uint64(key[sectionSize:]), key[sectionSize+8:]
	switch key[sectionSize-1] {
	case sectionNames:
		if k := (Key{Hash: number, Name: rest}); k.parseValue(value) && k.Body < r.mark.NextID {
			if r.holes != nil && k.Body != 0 && r.hides(r.body(int(key[1]), k.Body)) {
				r.lost(int(key[1]), k.Name)
				return nil
			}
			return r.loader.Key(int(key[1]), k)
		}
	case sectionBodies:
		return r.loader.Part(number, rest, value)
	}
	return ErrMalformed
}
