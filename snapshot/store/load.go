package store

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ffkv/ffkv/filters"
)

var errMalformed = errors.New("checkpoint entries do not fit together")

// Load reads the last checkpoint without changing the store, and hands each
// filter over to found. With no store, or an empty one, the Mark is zero.
func Load(o Options, found func(name string, id uint64, f filters.Filter)) (Mark, error) {
	if _, err := o.FS.Stat(o.Dir); errors.Is(err, fs.ErrNotExist) {
		return Mark{}, nil
	}
	opts := o.pebble()
	opts.ReadOnly = true
	// By default damage is fatal. Here the read that finds it fails instead.
	opts.EventListener.DataCorruption = func(pebble.DataCorruptionInfo) {}
	db, err := pebble.Open(o.Dir, opts)
	if errors.Is(err, pebble.ErrDBDoesNotExist) {
		return Mark{}, nil
	}
	l := loader{found: found, names: map[uint64]string{}}
	if err == nil {
		err = errors.Join(l.readAll(db), db.Close())
	}
	if damage := pebble.ExtractDataCorruptionInfo(err); damage != nil {
		err = fmt.Errorf("%s is damaged: %w", o.FS.PathBase(damage.Path), damage.Details)
	}
	if err != nil {
		return Mark{}, fmt.Errorf("%s: %w; nothing was changed, see docs/recovery.md", o.Dir, err)
	}
	return l.mark, nil
}

// loader takes the entries in key order: the mark, the names, the objects.
type loader struct {
	found func(name string, id uint64, f filters.Filter)
	mark  Mark
	names map[uint64]string // of the objects still to come

	id      uint64
	builder *filters.Builder
}

func (l *loader) readAll(db *pebble.DB) error {
	iter, err := db.NewIter(nil)
	if err != nil {
		return err
	}
	for valid := iter.First(); valid && err == nil; valid = err == nil && iter.Next() {
		var value []byte
		if value, err = iter.ValueAndErr(); err == nil {
			err = l.read(iter.Key(), value)
		}
	}
	l.finishObject()
	if err = errors.Join(err, iter.Close()); err == nil && len(l.names) > 0 {
		return errMalformed
	}
	return err
}

func (l *loader) read(key, value []byte) (err error) {
	switch {
	case len(key) == 1 && key[0] == prefixMark && len(value) >= 4:
		if version := be.Uint32(value); version != formatVersion || len(value) != markSize {
			return fmt.Errorf("format version %d needs a newer ffkv", version)
		}
		l.mark = Mark{be.Uint64(value[4:]), be.Uint64(value[12:])}
		return nil
	case len(key) >= nameOffset && key[0] == prefixName && len(value) == 8 && be.Uint64(value) < l.mark.NextID:
		l.names[be.Uint64(value)] = string(key[nameOffset:])
		return nil
	case len(key) == objectKeySize && key[0] == prefixObject:
		l.finishObject()
		l.id = be.Uint64(key[1:])
		if _, named := l.names[l.id]; named {
			l.builder, err = filters.NewBuilder(value, filters.NoLimit)
			return err
		}
	case len(key) == pageKeySize && key[0] == prefixObject && l.builder != nil && be.Uint64(key[1:]) == l.id:
		return l.builder.SetPage(int(be.Uint16(key[objectKeySize:])), int(be.Uint32(key[objectKeySize+2:])), value)
	}
	return errMalformed
}

func (l *loader) finishObject() {
	if l.builder != nil {
		l.found(l.names[l.id], l.id, l.builder.Filter())
		delete(l.names, l.id)
		l.builder = nil
	}
}
