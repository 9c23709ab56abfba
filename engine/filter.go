package engine

import (
	"cmp"
	"errors"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// filterMaker makes an empty filter within a size limit.
type filterMaker func(limit uint64) (filters.Filter, error)

// filter returns the filter at key, which must be of the given kind. It is valid until the Tx next uses a filter.
func (tx *Tx) filter(key []byte, kind filters.Kind) (filters.Filter, error) {
	o, err := tx.filterObject(key, kind)
	if err != nil {
		return nil, err
	}
	return o.filterIn(&tx.packed), nil
}

func (tx *Tx) filterObject(key []byte, kind filters.Kind) (*object, error) {
	at := tx.find(key)
	if err := at.mismatch(Kind(kind)); err != nil || at.o == nil {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return at.o, nil
}

// checkVacant is the error of making a filter at a key that is taken.
func (at *spot) checkVacant(kind filters.Kind) error {
	if at.o != nil {
		return cmp.Or(at.mismatch(Kind(kind)), ErrExists)
	}
	return nil
}

func (tx *Tx) reserve(key []byte, kind filters.Kind, newFilter filterMaker) error {
	at := tx.findToWrite(key)
	if err := at.checkVacant(kind); err != nil {
		return err
	}
	return tx.makeFilter(at, newFilter)
}

func (tx *Tx) makeFilter(at *spot, newFilter filterMaker) error {
	// Most filters are small, and one that is not says how much it needs.
	limit, size := tx.engine.opts.MaxFilterBytes, uint64(0)
	f, err := newFilter(min(limit, largeChange))
	switch large, tooLarge := errors.AsType[*filters.SizeError](err); {
	case err == nil:
		size = uint64(filters.PackedSize(f)) // Any other has counted itself.
	case !tooLarge:
		return err
	case large.Need > limit:
		return &filters.SizeError{Need: large.Need, Limit: limit}
	default:
		size = large.Need
	}
	if refusal := tx.admit(keyOverhead+len(at.name)+filterOverhead+int(size), len(at.name)); refusal != nil {
		if err == nil {
			f.Release()
		}
		return refusal
	}
	if err != nil {
		f, err = newFilter(limit)
	}
	if err == nil {
		tx.scratch = f.AppendHeader(tx.scratch[:0])
		tx.putFilter(at, f)
		tx.log(opCreate, at, tx.scratch)
	}
	return err
}

// filterChange is an operation on a filter.
type filterChange struct {
	kind filters.Kind
	// A missing filter comes from newFilter, or is ErrNotFound if that is nil.
	newFilter filterMaker
	logs      int // about how many bytes, at most
	removes   bool
}

// change runs an operation on the filter at key, and logs what it changed.
func (tx *Tx) change(key []byte, c filterChange, op func(f filters.Filter, limit uint64)) error {
	at := tx.findToWrite(key)
	err := at.mismatch(Kind(c.kind))
	switch {
	case err != nil:
	case at.o == nil && c.newFilter == nil:
		err = ErrNotFound
	default:
		if err = tx.admitChange(at, c); err == nil && at.o == nil {
			err = tx.makeFilter(at, c.newFilter)
		}
	}
	if err != nil {
		return err
	}
	tx.writeFilter(at, func(f filters.Filter) { op(f, tx.engine.opts.MaxFilterBytes) })
	if changes := tx.batch.Changes(); len(changes) > 0 {
		tx.log(opChange, at, changes)
	}
	return nil
}

// admitChange leaves growth to admitGrowth. A filter that does not grow needs memory only for
// the pages that it has to keep. A checkpoint soon gives them back, so a writer is held for that.
func (tx *Tx) admitChange(at *spot, c filterChange) (err error) {
	if c.removes {
		err = tx.admitRemoval(c.logs)
	} else {
		err = tx.admit(0, c.logs)
	}
	gauge := tx.engine.memory
	if err != nil || at.o == nil || !gauge.Tight() {
		return err
	}
	switch forView, forDelta := filters.IsFrozen(at.o.filterIn(&tx.packed)); {
	case !forView && !at.inViews():
		tx.crowded = tx.crowded || forDelta
		return nil
	case c.removes:
		return gauge.Check(memory.Promised, 0)
	}
	return gauge.Check(tx.memoryUse(), 0)
}

func (tx *Tx) admitGrowth(bytes uint64) error {
	return tx.engine.memory.Check(tx.memoryUse(), int64(bytes))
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
	tx.require(Freeze)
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
	err = s.runOn(Freeze, key, func(tx *Tx) (err error) {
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
