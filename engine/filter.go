package engine

import (
	"cmp"
	"errors"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// filterMaker makes an empty filter within a size limit.
type filterMaker func(limit uint64) (filters.Filter, error)

func (o *object) filter() filters.Filter { return o.body.(*filterBody).filter }

// filter returns the filter at a spot, which must be of the given kind.
func (at *spot) filter(kind filters.Kind) (filters.Filter, error) {
	if err := at.mismatch(Kind(kind)); err != nil || at.o == nil {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return at.o.filter(), nil
}

func (tx *Tx) filter(key []byte, kind filters.Kind) (filters.Filter, error) {
	at := tx.find(key)
	return at.filter(kind)
}

// checkVacant is the error of making a filter at a key that is taken.
func (at *spot) checkVacant(kind filters.Kind) error {
	if at.o != nil {
		return cmp.Or(at.mismatch(Kind(kind)), ErrExists)
	}
	return nil
}

// putFilter gives a vacant key its filter.
func (tx *Tx) putFilter(at *spot, f filters.Filter) {
	tx.create(at, Kind(f.Kind()), 0)
	tx.engine.setBody(at.o, &filterBody{filter: f})
}

func (tx *Tx) reserve(key []byte, kind filters.Kind, newFilter filterMaker) error {
	at := tx.findToWrite(key)
	if err := at.checkVacant(kind); err != nil {
		return err
	}
	return tx.makeFilter(at, newFilter)
}

func (tx *Tx) makeFilter(at *spot, newFilter filterMaker) error {
	f, err := newFilter(tx.engine.opts.MaxFilterBytes)
	if err == nil {
		tx.putFilter(at, f)
		tx.log(opCreate, at, f.AppendHeader(nil))
	}
	return err
}

// change runs an operation on the filter at key, and logs what it changed. A
// missing filter comes from newFilter, or is ErrNotFound if that is nil.
func (tx *Tx) change(key []byte, kind filters.Kind, newFilter filterMaker, op func(f filters.Filter, limit uint64)) error {
	at := tx.findToWrite(key)
	if at.o == nil && newFilter != nil {
		if err := tx.makeFilter(at, newFilter); err != nil {
			return err
		}
	}
	f, err := at.filter(kind)
	if err != nil {
		return err
	}
	tx.touch(at)
	op(f, tx.engine.opts.MaxFilterBytes)
	if changes := tx.batch.Changes(); len(changes) > 0 {
		tx.log(opChange, at, changes)
	}
	return nil
}

// Refusal says why the last add answered [filters.Refused] for some item.
func (tx *Tx) Refusal() error { return tx.batch.Refusal() }

// MayContain answers Yes for each item that the filter at key may hold. A
// missing key holds nothing.
func (tx *Tx) MayContain(key []byte, kind filters.Kind, items [][]byte) ([]filters.Outcome, error) {
	f, err := tx.filter(key, kind)
	if err == nil {
		return f.Exists(&tx.batch, items), nil
	}
	if errors.Is(err, ErrNotFound) {
		return tx.batch.Absent(len(items)), nil
	}
	return nil, err
}

// Stats reports how the filter at key is doing.
func (tx *Tx) Stats(key []byte, kind filters.Kind) (filters.Stats, error) {
	f, err := tx.filter(key, kind)
	if err != nil {
		return filters.Stats{}, err
	}
	return f.Stats(&tx.batch, tx.engine.opts.MaxFilterBytes), nil
}

// freeze returns a view of the filter at key, which the caller releases.
func (tx *Tx) freeze(key []byte, kind filters.Kind) (*filters.View, error) {
	tx.require(Write)
	f, err := tx.filter(key, kind)
	if err != nil {
		return nil, err
	}
	return filters.Freeze(f), nil
}

// Digest identifies the contents of the filter at key. It runs alongside on
// the same state, and reads the arrays after it has let go of the key.
func (s *Session) Digest(key []byte, kind filters.Kind, alongside func(tx *Tx) error) (digest ffkf.Digest, err error) {
	var view *filters.View
	err = s.runOn(Write, key, func(tx *Tx) (err error) {
		if err = alongside(tx); err == nil {
			view, err = tx.freeze(key, kind)
		}
		return err
	})
	if err != nil {
		return digest, err
	}
	defer view.Release()
	return ffkf.DigestOf(view), nil
}
