package engine

import (
	"errors"
	"fmt"

	"github.com/ffkv/ffkv/filters"
)

var simItems, simNoise = numbered("item", 4000), noise(64 << 10)

func (w *worker) someItems(most int) [][]byte {
	n := 1 + w.random.IntN(1+w.random.IntN(most))
	return simItems[w.random.IntN(len(simItems)-n):][:n]
}

func (w *worker) someBytes(most int) []byte {
	return simNoise[w.random.IntN(len(simNoise)-most):][:w.random.IntN(1+w.random.IntN(most))]
}

// change is one random command on a family.
func (w *worker) change(tx *Tx, f family) (err error) {
	db, name := f.key(w.random.IntN(len(familyState{})))
	otherDB, other := f.key(w.random.IntN(len(familyState{})))
	tx.db = db
	switch n := w.random.IntN(20); n {
	case 0, 1:
		tx.Delete(name)
	case 2, 3:
		tx.Expire(name, tx.Now()+Time(w.random.IntN(1000)))
	case 4:
		tx.Persist(name)
	case 5:
		_, err = tx.Rename(name, other, true)
	case 6:
		_, err = tx.Copy(name, otherDB, other, true)
	case 7:
		if tx.Kind(other) == Bloom && (tx.Kind(name) == Bloom || tx.Kind(name) == None) {
			err = tx.BloomMerge(name, [][]byte{other})
		}
	default:
		kind := tx.Kind(name)
		if kind == None {
			kind = Kind(1 + w.random.IntN(int(Set)))
		}
		err = w.changeValue(tx, name, kind)
	}
	for _, usual := range []error{ErrNotFound, ErrSameKey, filters.ErrUnlike, filters.ErrWindowed, filters.ErrOverfull} {
		if errors.Is(err, usual) {
			return nil
		}
	}
	return err
}

func (w *worker) changeValue(tx *Tx, name []byte, kind Kind) (err error) {
	capacity := []int64{20, 5000}[w.random.IntN(2)]
	switch n := w.random.IntN(10); {
	case kind == Bloom:
		params := filters.BloomParams{ErrorRate: 0.001, Capacity: capacity, Expansion: 2, Seed: new(uint64(1)), Window: int64(n / 8)}
		_, err = tx.BloomAdd(name, w.someItems(400), &params)
	case kind == Cuckoo && n < 7:
		params := filters.DefaultCuckooParams()
		params.Capacity = capacity
		_, err = tx.CuckooAdd(name, w.someItems(400), n == 0, &params)
	case kind == Cuckoo:
		if _, err = tx.CuckooDelete(name, w.someItems(2000)); err == nil && n == 9 {
			err = w.CuckooCompact(name)
		}
	case kind == String && n < 5:
		err = tx.Set(name, w.someBytes(3*maxSmall), []Time{KeepDeadline, Never, tx.Now() + 300}[n%3])
	case kind == String:
		_, err = tx.Append(name, w.someBytes(2*maxSmall))
	case n < 2:
		_, err = tx.RemoveFields(name, kind, w.someItems(2000))
	case kind == Hash:
		var pairs [][]byte
		for _, field := range w.someItems(300) {
			pairs = append(pairs, field, fmt.Append(nil, n))
		}
		_, err = tx.HashSet(name, pairs)
	case n < 4:
		err = tx.SetPop(name, w.random.IntN(50), func([]byte) {})
	default:
		_, err = tx.SetAdd(name, w.someItems(300))
	}
	return err
}
