package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2"
)

// ErrMalformed is the error of entries that no checkpoint could have written.
var ErrMalformed = errors.New("checkpoint entries do not fit together")

// Loader takes a checkpoint, in the order in which [Checkpoint] does. It must
// copy the bytes that it keeps.
type Loader interface {
	Mark(Mark)
	Key(db int, k Key) error
	Part(id uint64, part, value []byte) error
	// Finish comes after the last entry.
	Finish() error
}

// Load reads the last checkpoint without changing the store. With no store, or
// an empty one, the loader gets nothing.
func Load(o Options, loader Loader) error {
	if _, err := o.FS.Stat(o.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	opts := o.pebble()
	opts.ReadOnly = true
	// By default damage is fatal. Here the read that finds it fails instead.
	opts.EventListener.DataCorruption = func(pebble.DataCorruptionInfo) {}
	db, err := pebble.Open(o.Dir, opts)
	if errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil
	}
	if err == nil {
		err = errors.Join(readAll(db, loader), db.Close())
	}
	if damage := pebble.ExtractDataCorruptionInfo(err); damage != nil {
		err = fmt.Errorf("%s is damaged: %w", o.FS.PathBase(damage.Path), damage.Details)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was changed, see docs/recovery.md", o.Dir, err)
	}
	return nil
}

func readAll(db *pebble.DB, loader Loader) error {
	iter, err := db.NewIter(nil)
	if err != nil {
		return err
	}
	r := reader{loader: loader}
	for valid := iter.First(); valid && err == nil; valid = err == nil && iter.Next() {
		var value []byte
		if value, err = iter.ValueAndErr(); err == nil {
			err = r.read(iter.Key(), value)
		}
	}
	if err = errors.Join(err, iter.Close()); err != nil {
		return err
	}
	return loader.Finish()
}

type reader struct {
	loader Loader
	mark   *Mark
}

func (r *reader) read(key, value []byte) error {
	if bytes.Equal(key, markKey) {
		mark, err := parseMark(value)
		if r.mark = &mark; err == nil {
			r.loader.Mark(mark)
		}
		return err
	}
	if r.mark == nil || len(key) < sectionSize+8 || key[0] != prefixSpace || key[1] >= Databases ||
		be.Uint64(key[2:]) != r.mark.Generations[key[1]] {
		return ErrMalformed
	}
	number, rest := be.Uint64(key[sectionSize:]), key[sectionSize+8:]
	switch key[sectionSize-1] {
	case sectionNames:
		if k := (Key{Hash: number, Name: rest}); k.parseValue(value) && k.Body < r.mark.NextID {
			return r.loader.Key(int(key[1]), k)
		}
	case sectionBodies:
		return r.loader.Part(number, rest, value)
	}
	return ErrMalformed
}
