package engine

import "github.com/ffkv/ffkv/filters"

// bloomMaker is nil if p is.
func bloomMaker(p *filters.BloomParams) filterMaker {
	if p == nil {
		return nil
	}
	return func(limit uint64) (filters.Filter, error) { return filters.NewBloom(*p, limit) }
}

// BloomReserve makes an empty Bloom filter at a key that must be vacant.
func (tx *Tx) BloomReserve(key []byte, p filters.BloomParams) error {
	_, err := tx.reserve(key, filters.KindBloom, bloomMaker(&p))
	return err
}

// BloomAdd is [filters.Bloom.Add]. A missing filter is made from create, or is
// ErrNotFound if that is nil.
func (tx *Tx) BloomAdd(key []byte, items [][]byte, create *filters.BloomParams) (out []filters.Outcome, err error) {
	err = tx.change(key, filters.KindBloom, bloomMaker(create), func(f filters.Filter, limit uint64) {
		out = f.(*filters.Bloom).Add(&tx.batch, items, limit)
	})
	return out, err
}

// BloomInfo describes the Bloom filter at key.
func (tx *Tx) BloomInfo(key []byte) (filters.BloomInfo, error) {
	o, err := tx.shard(key).find(key, filters.KindBloom)
	if err != nil {
		return filters.BloomInfo{}, err
	}
	return o.filter.(*filters.Bloom).Info(), nil
}
