package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrMalformed is the error of entries that no checkpoint could have written.
var ErrMalformed = errors.New("checkpoint entries do not fit together")

// everything takes in every key that a checkpoint writes.
var everything = span{[]byte{0}, []byte{0xff}}

// Loader takes a checkpoint: for each database and class the keys, and then the parts
// of their bodies, in order. It must copy the bytes that it keeps.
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
	kept      bool // db is to stay open
}

// Load reads the last checkpoint without changing the store. With no store, or
// an empty one, the loader gets nothing.
func Load(o Options, loader Loader) error {
	return readStopped(o, false, func(s *stopped) error { return s.load(&reader{loader: loader}) })
}

// Attach is [Load] for only the mark and the Filters. The store that it returns
// has the Exact keys for readers, and has changed no file.
func Attach(o Options, loader Loader) (*Store, error) {
	s, r := New(o, Mark{}), &reader{loader: loader}
	o.FS = Lockless{o.FS} // It stays open beside the one that writes.
	return s, readStopped(o, false, func(from *stopped) error {
		// Whatever else comes before the spaces shows as malformed, and so does a space with no mark.
		err := each(from.db, span{end: []byte{prefixSpace}}, r.read)
		if err == nil && r.mark == nil {
			err = each(from.db, span{}, r.read)
		}
		for db := 0; db < Databases && err == nil && r.mark != nil; db++ {
			in := r.mark.Space(db)
			s.mark, err = *r.mark, eachAhead(from.db, span{in.appendSection(nil, 0), in.appendSection(nil, sectionFilterBodies+1)}, r.read)
		}
		if err == nil {
			err = loader.Finish()
		}
		if from.kept = err == nil; from.kept {
			s.opts.FS.(*carefulFS).keepTables(o.Dir)
			s.readFrom(&handle{db: from.db})
			s.followTables()
		}
		return err
	})
}

// Lockless keeps Pebble from writing its lock file, which it does even to read.
type Lockless struct{ vfs.FS }

// Lock does nothing.
func (Lockless) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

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
		if !s.kept {
			err = errors.Join(err, s.db.Close())
		}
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
		if err := eachAhead(s.db, span, r.read); err != nil {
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
	named    [Databases]int64 // the keys whose names have been read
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
	number, rest := cutKey(key)
	db, class := int(key[1]), Exact
	switch key[sectionSize-1] {
	case sectionFilterNames:
		class = Filters
		fallthrough
	case sectionNames:
		if k := (Key{Class: class, Hash: number, Name: rest}); k.parseValue(value) && k.Body < r.mark.NextID {
			if r.named[db]++; r.holes != nil && k.Body != 0 && r.hides(r.mark.Space(db).body(Body{class, k.Body})) {
				r.lost(db, k.Name)
				return nil
			}
			return r.loader.Key(db, k)
		}
	case sectionFilterBodies, sectionBodies:
		return r.loader.Part(number, rest, value)
	case sectionTimers: // They repeat what the keys say.
		return nil
	}
	return ErrMalformed
}
