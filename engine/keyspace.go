package engine

import (
	"hash/maphash"
	"sync"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/wal"
)

// shardCount is high enough that two busy keys seldom share a lock.
const shardCount = 1024

// largeObject is the size from which a deleted key's disk space is worth reclaiming at once.
const largeObject = 1 << 20

type keyspace struct {
	shards [shardCount]shard
	seed   maphash.Seed

	// These change only while every shard is locked.
	epoch  uint32 // which cut comes next; 0 without a data directory
	closed bool
}

// shard is the keys that share a lock.
type shard struct {
	// mu guards the fields below, and the objects.
	mu      sync.RWMutex
	objects map[string]*object
	changed []*object // in this epoch, removed ones included
	// position follows the last change to any of the keys. Whoever has seen the
	// shard, even a key's absence, waits for it.
	position wal.Position
}

// object is the value of a key.
type object struct {
	name   string
	id     uint64
	filter filters.Filter // nil once removed

	// epoch is when the changes that no checkpoint has taken were made, or 0.
	epoch uint32
	// place is the object's index in its shard's changed, during that epoch.
	place uint32
	// frozen is the object at the last cut, if a writer got to it before the checkpoint.
	frozen *filters.Delta
	stored bool // a checkpoint may hold it
	retry  bool // the last checkpoint of it failed
	large  bool // when it was removed
}

func (k *keyspace) shardIndex(key []byte) int { return int(maphash.Bytes(k.seed, key) % shardCount) }

func (k *keyspace) withAllLocked(fn func()) {
	for i := range k.shards {
		k.shards[i].mu.Lock()
		defer k.shards[i].mu.Unlock()
	}
	fn()
}

// Len counts the keys. Under writes it is not a count at one point in time.
func (k *keyspace) Len() (n int) {
	for i := range k.shards {
		k.shards[i].mu.RLock()
		n += len(k.shards[i].objects)
		k.shards[i].mu.RUnlock()
	}
	return n
}

// releaseAll is for a keyspace that nothing uses any more.
func (k *keyspace) releaseAll() {
	for i := range k.shards {
		for _, o := range k.shards[i].objects {
			o.filter.Release()
		}
		k.shards[i].objects, k.shards[i].changed = nil, nil
	}
}

func (s *shard) insert(o *object) {
	if s.objects == nil {
		s.objects = map[string]*object{}
	}
	s.objects[o.name] = o
}

// touch comes before every change to o. The first after a cut sets aside
// what the checkpoint has yet to read.
func (s *shard) touch(o *object, epoch uint32) {
	if o.epoch == epoch {
		return
	}
	if o.epoch != 0 {
		o.frozen = o.freeze()
	}
	o.epoch, o.place = epoch, uint32(len(s.changed))
	s.changed = append(s.changed, o)
}

func (s *shard) remove(o *object, epoch uint32) {
	s.touch(o, epoch)
	delete(s.objects, o.name)
	o.large = o.filter.Bytes() >= largeObject
	o.filter.Release()
	o.filter = nil
	if epoch != 0 && !o.stored {
		// No checkpoint needs to hear of it.
		last := len(s.changed) - 1
		s.changed[o.place], s.changed[last].place = s.changed[last], o.place
		s.changed[last] = nil
		s.changed = s.changed[:last]
	}
}

func (o *object) freeze() *filters.Delta {
	delta := filters.FreezeChanges(o.filter, o.retry)
	o.epoch, o.stored, o.retry = 0, true, false
	return delta
}
