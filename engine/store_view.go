package engine

import (
	"bytes"
	"math"

	"github.com/ffkv/ffkv/snapshot/store"
)

// storeView is the keys of a database that were only in the store, at one point in time.
type storeView struct {
	engine *Engine
	shelf
	match func(name []byte) bool
	// hidden has the names that memory had then. Their objects are still the keyspace's.
	hidden [shardCount]*space
}

// viewStore needs [Session.RunAll] with Freeze. It is nil if there can be no such keys.
func (tx *Tx) viewStore(db int, pinned *pin, match func(name []byte) bool) *storeView {
	e := tx.engine
	if pinned == nil || !e.mayHold(e.tier.version.Load(), db) {
		return nil
	}
	v := &storeView{engine: e, shelf: e.shelfOf(db, pinned), match: match}
	for i := range v.hidden {
		if s := tx.shard(i).spaces[db]; s != nil {
			v.hidden[i] = &space{keys: s.keys.Clone(), gone: s.gone.Clone()}
		}
	}
	return v
}

// page is [ordered.Table.Page]. The bytes are valid during the visit.
func (v *storeView) page(from uint64, count int, visit func(store.Key)) (next uint64) {
	v.read(func(r *store.Reader) (err error) {
		next, err = readKeysFrom(r, v.Space, from, count, func(k store.Key) {
			if (v.match == nil || v.match(k.Name)) && !v.hides(k) {
				visit(k)
			}
		})
		return err
	})
	return next
}

func (v *storeView) hides(k store.Key) bool {
	i := shardIndex(k.Hash)
	v.engine.shards[i].mu.RLock()
	defer v.engine.shards[i].mu.RUnlock()
	return v.hidden[i].hides(k.Hash, k.Name)
}

// visitLive returns some of the keys that it passes over, since they had expired.
func (v *storeView) visitLive(now Time, visit keyVisitor) (expired [][]byte, err error) {
	defer catch(&err)
	v.page(0, math.MaxInt, func(k store.Key) {
		if Time(k.Deadline) == Never || Time(k.Deadline) > now {
			visit(bytes.Clone(k.Name), Kind(k.Kind))
		} else if len(expired) < namesPerRead {
			expired = append(expired, bytes.Clone(k.Name))
		}
	})
	return expired, nil
}

// images appends those of some keys from a hash on.
func (v *storeView) images(images []image, from uint64) (_ []image, next uint64) {
	next = v.page(from, objectsPerLock, func(k store.Key) {
		o, err := v.engine.thaw(k)
		abortOn(v.engine.tier.explain(err))
		images = append(images, o.image(v.shelf))
	})
	return images, next
}
