package engine

import (
	"errors"
	"slices"

	"github.com/ffkv/ffkv/filters"
)

// Tx reads and changes the keys that one [Session.Run] declared. Using any
// other key, or changing one that was declared for reading, panics.
type Tx struct {
	engine *Engine
	access Access
	held   []int // shards, in order
	record []byte
	batch  filters.Batch
}

func (tx *Tx) shard(key []byte) *shard {
	i := tx.engine.shardIndex(key)
	if _, held := slices.BinarySearch(tx.held, i); !held {
		panic("engine: key was not declared")
	}
	return &tx.engine.shards[i]
}

func (tx *Tx) shardToWrite(key []byte) *shard {
	if tx.access != Write {
		panic("engine: key was declared for reading")
	}
	return tx.shard(key)
}

// find returns the object at key, which must be of the given kind.
func (s *shard) find(key []byte, kind filters.Kind) (*object, error) {
	o := s.objects[string(key)]
	if o == nil {
		return nil, ErrNotFound
	}
	if o.filter.Kind() != kind {
		return nil, ErrWrongType
	}
	return o, nil
}

// checkVacant is the error of making a filter at a key that is taken.
func (s *shard) checkVacant(key []byte, kind filters.Kind) error {
	switch _, err := s.find(key, kind); {
	case err == nil:
		return ErrExists
	case errors.Is(err, ErrNotFound):
		return nil
	default:
		return err
	}
}

// Kind returns the type of the value at key, if there is one.
func (tx *Tx) Kind(key []byte) (kind filters.Kind, exists bool) {
	if o := tx.shard(key).objects[string(key)]; o != nil {
		return o.filter.Kind(), true
	}
	return 0, false
}

// Delete removes a key, and reports whether it existed.
func (tx *Tx) Delete(key []byte) bool {
	s := tx.shardToWrite(key)
	o := s.objects[string(key)]
	if o != nil {
		s.remove(o, tx.engine.epoch)
		tx.log(opDelete, key, o.id, nil)
	}
	return o != nil
}

// put gives a vacant key its filter.
func (e *Engine) put(s *shard, key []byte, id uint64, f filters.Filter) *object {
	o := &object{name: string(key), id: id, filter: f}
	s.insert(o)
	s.touch(o, e.epoch)
	return o
}

func (e *Engine) newID() uint64 { return e.nextID.Add(1) - 1 }
