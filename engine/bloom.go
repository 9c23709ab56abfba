package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ffkv/ffkv/filters"
)

// bloomMaker is nil if p is.
func bloomMaker(p *filters.BloomParams) filterMaker {
	if p == nil {
		return nil
	}
	return func(limit uint64) (filters.Filter, error) { return filters.NewBloom(*p, limit) }
}

// BloomReserve makes an empty Bloom filter at a key that must be vacant.
func (tx *Tx) BloomReserve(key []byte, p filters.BloomParams) error {
	return tx.reserve(key, filters.KindBloom, bloomMaker(&p))
}

// BloomAdd is [filters.Bloom.Add]. A missing filter is made from create, or is
// ErrNotFound if that is nil.
func (tx *Tx) BloomAdd(key []byte, items [][]byte, create *filters.BloomParams) (out []filters.Outcome, err error) {
	err = tx.change(key, filters.KindBloom, bloomMaker(create), func(f filters.Filter, limit uint64) {
		out = f.(*filters.Bloom).Add(&tx.batch, items, limit)
	})
	return out, err
}

// BloomMerge adds the items of the filters at sources to the filter at dest,
// which it makes if that is missing. A refusal changes nothing.
func (tx *Tx) BloomMerge(dest []byte, sources [][]byte) error {
	var union filters.Union
	included := map[filters.Filter]bool{}
	include := func(key []byte) error {
		f, err := tx.filter(key, filters.KindBloom)
		if err == nil && !included[f] {
			included[f], err = true, union.Include(f.(*filters.Bloom))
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
	var storeErr error
	err := tx.change(dest, filters.KindBloom,
		func(limit uint64) (filters.Filter, error) { return union.NewEmpty(limit) },
		func(f filters.Filter, limit uint64) { storeErr = union.Store(&tx.batch, f.(*filters.Bloom), limit) })
	return cmp.Or(err, storeErr)
}

// BloomInfo describes the Bloom filter at key.
func (tx *Tx) BloomInfo(key []byte) (filters.BloomInfo, error) {
	f, err := tx.filter(key, filters.KindBloom)
	if err != nil {
		return filters.BloomInfo{}, err
	}
	return f.(*filters.Bloom).Info(&tx.batch), nil
}
