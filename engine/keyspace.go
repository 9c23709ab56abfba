package engine

import (
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// Databases is how many there are. They are numbered from 0.
const Databases = allDatabases - 1

const (
	allDatabases = store.Databases
	// backstage is the database that no client sees. It has what imports have not finished.
	backstage = Databases

	// shardCount is high enough that two busy keys seldom share a lock. The top
	// bits of a name's hash choose its shard, in every database, so the shards
	// in turn give the names in the order of their hashes.
	shardBits  = 10
	shardCount = 1 << shardBits
	// cursorShift is how many low bits of a hash are zero. The rest is a cursor
	// below 2^53, which clients that hold it in a float need.
	cursorShift = 11
	// tableSlotBytes is about what a table takes for each value.
	tableSlotBytes = 32
)

type keyspace struct {
	shards   [shardCount]shard
	seed     hashSeed
	counters counters
	occupied [allDatabases]occupancy
	// due is that of each shard, side by side so that a look at all is quick.
	due [shardCount]atomic.Int64

	// These change only while every shard is locked.
	epoch       uint32 // which cut comes next; 0 without a data directory
	cutID       uint64 // the bodies of the last cut have lower ids
	generations [allDatabases]uint64
	closed      bool
}

// shard is the keys that share a lock.
type shard struct {
	// mu guards position and spaces, with all that is in them.
	mu sync.RWMutex
	// position follows the last change to any of the keys. Whoever has seen the
	// shard, even a key's absence, waits for it.
	position wal.Position
	// due is a Time before which no key expires. It is changed under mu.
	due     *atomic.Int64
	watched watchList
	// claimed counts the claims that have a key here.
	claimed atomic.Int32
	// settled is the version of the store to which it last gave up keys.
	settled uint32
	spaces  [allDatabases]*space
	_       [48]byte // It fills whole cache lines.
}

// space is one database's part of a shard.
type space struct {
	keys    ordered.Table[*object]
	timers  timers
	changes changes
	views   []*spaceView // of the snapshots that have yet to read it
	weight  int64        // of the keys, as the memory gauge has it
	flushed bool         // only the views still need it
	// gone hides the keys that are deleted, and still in the store. It is for hybrid storage.
	gone ordered.Table[goneName]
}

// KeyName tells a key from all others.
type KeyName struct {
	DB   int
	Name string
}

func validDatabase(db int) bool { return db >= 0 && db < Databases }

// hashSeed is a data directory's own, so that nobody can pick names that collide.
type hashSeed uint64

func (s hashSeed) hash(name []byte) uint64 {
	return xxh3.HashSeed(name, uint64(s)) >> cursorShift << cursorShift
}

func shardIndex(hash uint64) int { return int(hash >> (64 - shardBits)) }

// spot is where a key is, or would be.
type spot struct {
	o     *object // nil if the key is missing
	shard *shard
	db    int
	hash  uint64 // without the bits that chose the shard
	name  []byte
}

func (at *spot) space() *space { return at.shard.spaces[at.db] }

// inViews reports whether a snapshot may want the key as it is.
func (at *spot) inViews() bool { return at.space() != nil && len(at.space().views) > 0 }

// locate looks only in memory, and does not heed deadlines.
func (k *keyspace) locate(at *spot, db int, hash uint64, name []byte) {
	at.o, at.shard, at.db, at.hash, at.name = nil, &k.shards[shardIndex(hash)], db, hash<<shardBits, name
	if s := at.space(); s != nil {
		at.o, _ = s.keys.Get(at.hash, name)
	}
}

// peek is locate for only the object.
func (k *keyspace) peek(db int, hash uint64, name []byte) *object {
	var at spot
	k.locate(&at, db, hash, name)
	return at.o
}

// release is for a space that nothing uses any more. It may be nil.
func (s *space) release() {
	if s == nil {
		return
	}
	for _, o := range s.keys.From(0) {
		o.release()
	}
}

// letGo runs a function under the shard's lock, and releases the space if that was its last user.
func (s *space) letGo(shard *shard, leave func()) {
	shard.mu.Lock()
	leave()
	unused := s.flushed && len(s.views) == 0
	if shard.mu.Unlock(); unused {
		s.release()
	}
}

func (e *Engine) releaseAll() {
	e.withAllLocked(func() {
		for i := range e.shards {
			for db, s := range e.shards[i].spaces {
				s.release()
				e.shards[i].spaces[db] = nil
			}
		}
	})
}
