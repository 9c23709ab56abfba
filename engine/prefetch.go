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
// memory can overlap. It changes no result, and waits for no lock.
func (s *Session) Prefetch(keys [][]byte) {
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
		if shard.spaces[tx.db] != nil {
			probes[n], n = ordered.Probe[*object]{Table: &shard.spaces[tx.db].keys, Hash: hash << shardBits}, n+1
		}
	}
	objects, _ := ordered.Warm(probes[:n], make([]*object, 0, PrefetchKeys))
	for _, o := range objects {
		tx.prefetched += uint8(len(o.data)) + uint8(o.kind)
	}
	for _, o := range objects {
		if len(o.data) > 0 {
			tx.prefetched += o.data[0] + o.data[len(o.data)-1]
		}
	}
	for _, shard := range locked {
		if shard != nil {
			shard.mu.RUnlock()
		}
	}
}

// prefetchFields is called for each index of a loop over names, which are every
// step-th item. Now and then it prefetches those that come next.
func (tx *Tx) prefetchFields(o *object, items [][]byte, i, step int, toWrite bool) {
	if i%(PrefetchKeys*step) != 0 || len(items)-i < minPrefetch*step || o == nil || o.body == nil {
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
	for _, f := range fields {
		tx.prefetched += f[0] + f[len(f)-1]
	}
}
