package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/ffkv/ffkv/filters"
)

// bloomMaker is nil if p is.
func (tx *Tx) bloomMaker(p *filters.BloomParams) filterMaker {
	if p == nil {
		return nil
	}
	return func(limit uint64) (filters.Filter, error) { return tx.packed.New(*p, limit) }
}

// BloomReserve makes an empty Bloom filter at a key that must be vacant.
func (tx *Tx) BloomReserve(key []byte, p filters.BloomParams) error {
	return tx.reserve(key, filters.KindBloom, tx.bloomMaker(&p))
}

// BloomAdd is [filters.Bloom.Add]. A missing filter is made from create, or is
// ErrNotFound if that is nil.
func (tx *Tx) BloomAdd(key []byte, items [][]byte, create *filters.BloomParams) (out []filters.Outcome, err error) {
	err = tx.change(key, filterChange{kind: filters.KindBloom, newFilter: tx.bloomMaker(create), logs: 8 * len(items)}, func(f filters.Filter, limit uint64) {
		out = f.(*filters.Bloom).Add(&tx.batch, items, limit)
		tx.countRefused(out)
	})
	return out, err
}

// BloomMerge adds the items of the filters at sources to the filter at dest,
// which it makes if that is missing. A refusal changes nothing.
func (tx *Tx) BloomMerge(dest []byte, sources [][]byte) error {
	var union filters.Union
	included := map[*object]bool{}
	include := func(key []byte) error {
		o, err := tx.filterObject(key, filters.KindBloom)
		if err == nil && !included[o] {
			included[o], err = true, union.Include(o.filter().(*filters.Bloom))
		}
		if err != nil {
			return fmt.Errorf("cannot merge %.64q: %w", key, err)
		}
		return nil
	}
	if err := include(dest); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	for _, key := range sources {
		if err := include(key); err != nil {
			return err
		}
	}
	if err := union.Check(); err != nil {
		return err
	}
	size := int(min(union.Bytes(), tx.engine.opts.MaxFilterBytes))
	if err := tx.admit(len(dest)+size-tx.find(dest).reusable(), len(dest)+size); err != nil {
		return err
	}
	defer func(credit int) { tx.credit = credit }(tx.credit)
	tx.credit = math.MaxInt // No step may be refused once the first has been taken.
	var storeErr error
	newFilter := func(limit uint64) (filters.Filter, error) { return union.NewEmpty(limit) }
	err := tx.change(dest, filterChange{kind: filters.KindBloom, newFilter: newFilter},
		func(f filters.Filter, limit uint64) { storeErr = union.Store(&tx.batch, f.(*filters.Bloom), limit) })
	return cmp.Or(err, storeErr)
}

// BloomItems is [filters.Bloom.Items]. A missing key holds nothing.
func (tx *Tx) BloomItems(key []byte) (uint64, error) {
	f, err := tx.filter(key, filters.KindBloom)
	if err == nil {
		return f.(*filters.Bloom).Items(&tx.batch), nil
	}
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return 0, err
}

// BloomInfo describes the Bloom filter at key.
func (tx *Tx) BloomInfo(key []byte) (filters.BloomInfo, error) {
	f, err := tx.filter(key, filters.KindBloom)
	if err != nil {
		return filters.BloomInfo{}, err
	}
	return f.(*filters.Bloom).Info(&tx.batch), nil
}
