package engine

import (
	"bytes"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/engine/internal/soon"
	"github.com/ffkv/ffkv/filters"
)

const (
	// PrefetchKeys is how many keys [Session.Prefetch] takes.
	PrefetchKeys = ordered.MaxProbes
	// minPrefetch is the fewest lookups that gain from being overlapped.
	minPrefetch = 4
	// maxPrefetch is about as many keys as stay in the cache.
	maxPrefetch = 2048
)

// Prefetch says that keys are about to be used, so that the waits for their
// memory can overlap, and the reads of hybrid storage be made together. It changes no
// result, and waits for no lock. The keys must stay as they are until the next Prefetch or Wait.
// Items, unless it is nil, has for each key what may be added to a filter there, or be looked up.
func (s *Session) Prefetch(access Access, keys, items [][]byte) {
	s.prefetchIn(s.tx.db, access, keys, items)
}

// Warm is Prefetch for memory alone, and keeps nothing. Other sessions gain from it too.
func (s *Session) Warm(access Access, keys, items [][]byte) { s.warmIn(s.tx.db, access, keys, items) }

// HasFilter says whether a key holds a filter just now, so that using it is unlikely to read the disk.
func (s *Session) HasFilter(key []byte) bool {
	e := s.tx.engine
	hash := e.seed.hash(key)
	shard := &e.shards[shardIndex(hash)]
	shard.mu.RLock()
	defer shard.mu.RUnlock()
	o := e.peek(s.tx.db, hash, key)
	return o != nil && o.kind.isFilter()
}

func (s *Session) prefetchIn(db int, access Access, keys, items [][]byte) {
	if s.warmIn(db, access, keys, items); s.tx.engine.tier != nil && !s.running && len(keys) >= minPrefetch {
		s.tx.fetchAhead(db, keys[:min(len(keys), PrefetchKeys)])
	}
}

func (s *Session) warmIn(db int, access Access, keys, items [][]byte) {
	if len(keys) < minPrefetch {
		return
	}
	var locked [PrefetchKeys]*shard
	tx, toWrite := &s.tx, access >= Write
	keys = keys[:min(len(keys), PrefetchKeys)]
	var hashes [PrefetchKeys]uint64
	locks := make(soon.Places, 0, PrefetchKeys)
	for i, key := range keys {
		hashes[i] = tx.engine.seed.hash(key)
		locks = soon.Add(locks, &tx.engine.shards[shardIndex(hashes[i])].mu)
	}
	soon.Write(locks)
	usable := hashes[:0]
	for i, hash := range hashes[:len(keys)] {
		if index := shardIndex(hash); tx.isHeld(index) {
			usable = append(usable, hash)
		} else if shard := &tx.engine.shards[index]; shard.mu.TryRLock() {
			usable, locked[i] = append(usable, hash), shard
		}
	}
	// These loads overlap only if no lock is taken between them.
	spaces, probes := make([]*space, 0, PrefetchKeys), make([]ordered.Probe[*object], 0, PrefetchKeys)
	for _, hash := range usable {
		if in := tx.engine.shards[shardIndex(hash)].spaces[db]; in != nil {
			spaces, probes = append(spaces, in), append(probes, ordered.Probe[*object]{Table: &in.keys, Hash: hash << shardBits, ToPut: toWrite})
		}
	}
	if toWrite {
		warmToChange(spaces)
	}
	objects := ordered.Warm(probes, make([]*object, 0, PrefetchKeys))
	if warmObjects(objects); items != nil {
		tx.prefetchItems(objects, keys, items)
	}
	for _, shard := range locked {
		if shard != nil {
			shard.mu.RUnlock()
		}
	}
}

// warmToChange loads where spaces note a change.
func warmToChange(spaces []*space) {
	places := make(soon.Places, 0, 3*PrefetchKeys)
	for _, s := range spaces {
		places = soon.Add(soon.Add(soon.Add(places, &s.keys), &s.changes.objects), &s.weight)
	}
	soon.Write(places)
	places = places[:0]
	for _, s := range spaces {
		if changed := s.changes.objects; len(changed) < cap(changed) {
			places = soon.Add(places, &changed[:len(changed)+1][len(changed)])
		}
	}
	soon.Write(places)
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
	filters.Warm(&tx.batch, uses)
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
		probes[j] = ordered.Probe[field]{Table: &t.fields, Hash: hash, ToPut: toWrite}
		changes[j] = ordered.Probe[fieldChange]{Table: t.changed, Hash: hash, ToPut: true}
	}
	if toWrite && t.changed != nil {
		ordered.Warm(changes[:n], make([]fieldChange, 0, PrefetchKeys))
	}
	warmFields(ordered.Warm(probes[:n], make([]field, 0, PrefetchKeys)))
}

// warmObjects and warmFields load what is soon to be read.
func warmObjects(objects []*object) {
	room := make(soon.Places, 0, 3*PrefetchKeys)
	for len(objects) > 0 {
		some, places := objects[:min(len(objects), PrefetchKeys)], room
		for _, o := range some {
			places = soon.Add(soon.Add(places, o), &o.kind)
		}
		soon.Read(places)
		objects, places = objects[len(some):], room
		for _, o := range some {
			places = addBytes(places, o.data)
		}
		soon.Read(places)
	}
}

func warmFields(fields []field) {
	places := make(soon.Places, 0, 3*PrefetchKeys)
	for _, f := range fields {
		places = addBytes(places, f.data())
	}
	soon.Read(places)
}

func addBytes(places soon.Places, data []byte) soon.Places {
	if len(data) == 0 {
		return places
	}
	return soon.Add(soon.Add(soon.Add(places, &data[0]), &data[len(data)/2]), &data[len(data)-1])
}

// warmedPage is [ordered.Table.Page], with each few values warmed before they are visited.
func warmedPage[V ordered.Named](table *ordered.Table[V], from uint64, count int, warm func([]V), visit func(V)) (next uint64) {
	if count < PrefetchKeys/2 { // It would not pay for the memory below, which escapes.
		return table.Page(from, count, visit)
	}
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
