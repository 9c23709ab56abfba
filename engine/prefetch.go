package engine

import "github.com/ffkv/ffkv/engine/internal/ordered"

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
func (s *Session) Prefetch(keys [][]byte) { s.prefetchIn(s.tx.db, keys) }

func (s *Session) prefetchIn(db int, keys [][]byte) {
	if len(keys) < minPrefetch {
		return
	}
	var probes [PrefetchKeys]ordered.Probe[*object]
	var locked [PrefetchKeys]*shard
	tx, n := &s.tx, 0
	for i, key := range keys[:min(len(keys), PrefetchKeys)] {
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
	tx.prefetched += warmObjects(objects)
	for _, shard := range locked {
		if shard != nil {
			shard.mu.RUnlock()
		}
	}
	if tx.engine.tier != nil && !s.running {
		tx.fetchAhead(db, keys[:min(len(keys), PrefetchKeys)])
	}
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
