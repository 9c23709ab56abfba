package engine

import (
	"errors"

	"github.com/ffkv/ffkv/filters"
)

const (
	// loggedPerItem allows for some relocations.
	loggedPerItem = 32
	// loggedPerStep is about the most that a step of a compaction logs.
	loggedPerStep = 128 << 10
)

// cuckooMaker is nil if p is.
func cuckooMaker(p *filters.CuckooParams) filterMaker {
	if p == nil {
		return nil
	}
	return func(limit uint64) (filters.Filter, error) { return filters.NewCuckoo(*p, limit) }
}

// CuckooReserve makes an empty Cuckoo filter at a key that must be vacant.
func (tx *Tx) CuckooReserve(key []byte, p filters.CuckooParams) error {
	return tx.reserve(key, filters.KindCuckoo, cuckooMaker(&p))
}

// CuckooAdd is [filters.Cuckoo.Add] or, with ifAbsent, AddIfAbsent. A missing
// filter is made from create, or is ErrNotFound if that is nil.
func (tx *Tx) CuckooAdd(key []byte, items [][]byte, ifAbsent bool, create *filters.CuckooParams) (out []filters.Outcome, err error) {
	err = tx.change(key, filterChange{kind: filters.KindCuckoo, newFilter: cuckooMaker(create), logs: loggedPerItem * len(items)}, func(f filters.Filter, limit uint64) {
		if cuckoo := f.(*filters.Cuckoo); ifAbsent {
			out = cuckoo.AddIfAbsent(&tx.batch, items, limit)
		} else {
			out = cuckoo.Add(&tx.batch, items, limit)
		}
		tx.countRefused(out)
	})
	return out, err
}

// CuckooDelete is [filters.Cuckoo.Delete].
func (tx *Tx) CuckooDelete(key []byte, items [][]byte) (out []filters.Outcome, err error) {
	err = tx.change(key, filterChange{kind: filters.KindCuckoo, logs: loggedPerItem * len(items), removes: true}, func(f filters.Filter, _ uint64) {
		out = f.(*filters.Cuckoo).Delete(&tx.batch, items)
	})
	return out, err
}

// CuckooCount is [filters.Cuckoo.Count]. A missing key holds nothing.
func (tx *Tx) CuckooCount(key []byte, items [][]byte) ([]uint64, error) {
	f, err := tx.filter(key, filters.KindCuckoo)
	if err == nil {
		return f.(*filters.Cuckoo).Count(&tx.batch, items), nil
	}
	if errors.Is(err, ErrNotFound) {
		return tx.batch.Zeros(len(items)), nil
	}
	return nil, err
}

// CuckooInfo describes the Cuckoo filter at key.
func (tx *Tx) CuckooInfo(key []byte) (filters.CuckooInfo, error) {
	f, err := tx.filter(key, filters.KindCuckoo)
	if err != nil {
		return filters.CuckooInfo{}, err
	}
	return f.(*filters.Cuckoo).Info(), nil
}

// CuckooCompact drops the tables that the filter at key no longer needs. It
// works in short atomic steps, between which others may use the key; no step
// changes which items the filter holds.
func (s *Session) CuckooCompact(key []byte) (err error) {
	var progress filters.Compaction
	for done := false; !done && err == nil; {
		err = s.runOn(Write, key, func(tx *Tx) error {
			return tx.change(key, filterChange{kind: filters.KindCuckoo, logs: loggedPerStep, removes: true}, func(f filters.Filter, limit uint64) {
				done = f.(*filters.Cuckoo).Compact(&tx.batch, &progress, limit)
			})
		})
	}
	return err
}
