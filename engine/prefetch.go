package engine

import (
	"bytes"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/filters"
)

const (
	// PrefetchKeys is how many keys [Session.Prefetch] takes.
	PrefetchKeys = 32
	// minPrefetch is the fewest lookups that gain from being overlapped.
	minPrefetch = 4
	// maxPrefetch is about as many keys as stay in the cache.
	maxPrefetch = 2048
)

// Prefetch says that keys are about to be used, so that the waits for their
// memory can overlap, and the reads of hybrid storage be made together. It changes no
// result, and waits for no lock. The keys must stay as they are until the next Prefetch or Wait.
// Items, unless it is nil, has for each key what may be added to a filter there, or be looked up.
func (s *Session) Prefetch(keys, items [][]byte) { s.prefetchIn(s.tx.db, keys, items) }

func (s *Session) prefetchIn(db int, keys, items [][]byte) {
	if len(keys) < minPrefetch {
		return
	}
	var probes [PrefetchKeys]ordered.Probe[*object]
	var locked [PrefetchKeys]*shard
	tx, n := &s.tx, 0
	keys = keys[:min(len(keys), PrefetchKeys)]
	for i, key := range keys {
		hash := tx.engine.seed.hash(key)
		index := shardIndex(hash)
		shard := &tx.engine.shards[index]
		if !tx.isHeld(index) {
			if !shard.mu.TryRLock() {
				continue
			}
			locked[i] = shard
		}
		if shard.spaces[db] != nil {
			probes[n], n = ordered.Probe[*object]{Table: &shard.spaces[db].keys, Hash: hash << shardBits}, n+1
		}
	}
	objects, _ := ordered.Warm(probes[:n], make([]*object, 0, PrefetchKeys))
	if tx.prefetched += warmObjects(objects); items != nil {
		tx.prefetchItems(objects, keys, items)
	}
	for _, shard := range locked {
		if shard != nil {
			shard.mu.RUnlock()
		}
	}
	if tx.engine.tier != nil && !s.running {
		tx.fetchAhead(db, keys)
	}
}

// prefetchItems takes the objects of some of the keys, in their order.
func (tx *Tx) prefetchItems(objects []*object, keys, items [][]byte) {
	uses, i := make([]filters.Use, 0, PrefetchKeys), 0
	for _, o := range objects {
		if !o.kind.isFilter() || o.body == nil {
			continue
		}
		for i < len(keys) && !bytes.Equal(keys[i], o.name()) {
			i++
		}
		if i < len(keys) {
			uses, i = append(uses, filters.Use{Filter: o.filter(), Item: items[i]}), i+1
		}
	}
	tx.prefetched += filters.Warm(&tx.batch, uses)
}

// prefetchFields is called for each index of a loop over names, which are every
// step-th item. Now and then it prefetches those that come next.
func (tx *Tx) prefetchFields(o *object, items [][]byte, i, step int, toWrite bool) {
	if i%(PrefetchKeys*step) != 0 || len(items)-i < minPrefetch*step || o.fields().table == nil {
		return
	}
	var probes [PrefetchKeys]ordered.Probe[field]
	var changes [PrefetchKeys]ordered.Probe[fieldChange]
	t, n := o.body.(*fieldTable), min(PrefetchKeys, (len(items)-i)/step)
	for j := range n {
		hash := t.seed.hash(items[i+j*step])
		probes[j], changes[j] = ordered.Probe[field]{Table: &t.fields, Hash: hash}, ordered.Probe[fieldChange]{Table: t.changed, Hash: hash}
	}
	if toWrite && t.changed != nil {
		ordered.Warm(changes[:n], make([]fieldChange, 0, PrefetchKeys))
	}
	fields, _ := ordered.Warm(probes[:n], make([]field, 0, PrefetchKeys))
	tx.prefetched += warmFields(fields)
}

// warmObjects and warmFields load what is soon to be read, with the waits
// overlapped. The sum only keeps the compiler from dropping the loads.
//
//go:noinline
func warmObjects(objects []*object) (sum byte) {
	for _, o := range objects {
		sum += uint8(len(o.data)) + uint8(o.kind)
	}
	for _, o := range objects {
		if len(o.data) > 0 {
			sum += o.data[0] + o.data[len(o.data)-1]
		}
	}
	return sum
}

//go:noinline
func warmFields(fields []field) (sum byte) {
	for _, f := range fields {
		sum += f[0] + f[len(f)-1]
	}
	return sum
}

// warmedPage is [ordered.Table.Page], with each few values warmed before they are visited.
func warmedPage[V ordered.Named](table *ordered.Table[V], from uint64, count int, warm func([]V) byte, visit func(V)) (next uint64) {
	var values [PrefetchKeys]V
	n := 0
	flush := func() {
		warm(values[:n])
		for _, value := range values[:n] {
			visit(value)
		}
		n = 0
	}
	next = table.Page(from, count, func(value V) {
		if values[n], n = value, n+1; n == len(values) {
			flush()
		}
	})
	flush()
	return next
}
