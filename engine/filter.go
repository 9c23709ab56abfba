package engine

import (
	"errors"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// filterMaker makes an empty filter within a size limit.
type filterMaker func(limit uint64) (filters.Filter, error)

func (tx *Tx) reserve(key []byte, kind filters.Kind, newFilter filterMaker) (*object, error) {
	s := tx.shardToWrite(key)
	if err := s.checkVacant(key, kind); err != nil {
		return nil, err
	}
	f, err := newFilter(tx.engine.opts.MaxFilterBytes)
	if err != nil {
		return nil, err
	}
	o := tx.engine.put(s, key, tx.engine.newID(), f)
	tx.log(opCreate, key, o.id, f.AppendHeader(nil))
	return o, nil
}

// change runs an operation on the filter at key, and logs what it changed. A
// missing filter comes from newFilter, or is ErrNotFound if that is nil.
func (tx *Tx) change(key []byte, kind filters.Kind, newFilter filterMaker, op func(f filters.Filter, limit uint64)) error {
	s := tx.shardToWrite(key)
	o, err := s.find(key, kind)
	if newFilter != nil && errors.Is(err, ErrNotFound) {
		o, err = tx.reserve(key, kind, newFilter)
	}
	if err != nil {
		return err
	}
	s.touch(o, tx.engine.epoch)
	op(o.filter, tx.engine.opts.MaxFilterBytes)
	if changes := tx.batch.Changes(); len(changes) > 0 {
		tx.log(opChange, key, o.id, changes)
	}
	return nil
}

// Refusal says why the last add answered [filters.Refused] for some item.
func (tx *Tx) Refusal() error { return tx.batch.Refusal() }

// MayContain answers Yes for each item that the filter at key may hold. A
// missing key holds nothing.
func (tx *Tx) MayContain(key []byte, kind filters.Kind, items [][]byte) ([]filters.Outcome, error) {
	o, err := tx.shard(key).find(key, kind)
	if err == nil {
		return o.filter.Exists(&tx.batch, items), nil
	}
	if errors.Is(err, ErrNotFound) {
		return tx.batch.Absent(len(items)), nil
	}
	return nil, err
}

// Stats reports how the filter at key is doing.
func (tx *Tx) Stats(key []byte, kind filters.Kind) (filters.Stats, error) {
	o, err := tx.shard(key).find(key, kind)
	if err != nil {
		return filters.Stats{}, err
	}
	return o.filter.Stats(&tx.batch, tx.engine.opts.MaxFilterBytes), nil
}

// freeze returns a view of the filter at key, which the caller releases.
func (tx *Tx) freeze(key []byte, kind filters.Kind) (*filters.View, error) {
	o, err := tx.shardToWrite(key).find(key, kind)
	if err != nil {
		return nil, err
	}
	return filters.Freeze(o.filter), nil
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
