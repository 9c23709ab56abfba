package engine

import (
	"bytes"
	"slices"

	"github.com/ffkv/ffkv/snapshot/store"
)

// namesPerRead bounds the memory of a walk through the store.
const namesPerRead = 1024

// readKeysFrom is [ordered.Table.Page] for the store.
func readKeysFrom(r *store.Reader, in store.Space, from uint64, count int, visit func(store.Key)) (next uint64, err error) {
	last := from
	err = r.Keys(in, from, func(k store.Key) bool {
		if count <= 0 && k.Hash != last {
			next = k.Hash
			return false
		}
		visit(k)
		last, count = k.Hash, count-1
		return true
	})
	return next, err
}

// hides reports whether memory has the last word on a name. It may be called on nil.
func (s *space) hides(hash uint64, name []byte) bool {
	if s == nil {
		return false
	}
	_, resident := s.keys.Get(hash<<shardBits, name)
	_, gone := s.gone.Get(hash<<shardBits, name)
	return resident || gone
}

// storedNames is the keys of the store that lie ahead of a scan. They are read with nothing locked.
type storedNames struct {
	version *storeVersion // nil if none have been read
	keys    []store.Key   // without their values
	end     uint64        // the hash up to which they are all, or 0
	expired [][]byte      // of those that have been passed
}

func (n *storedNames) covers(hash uint64) bool {
	return n.version != nil && (n.end == 0 || hash < n.end)
}

func (n *storedNames) read(tx *Tx, from uint64, count int) error {
	t, db := tx.engine.tier, tx.db
	if n.version, n.keys, n.end = t.version.Load(), nil, 0; n.version.Census[db].Keys == 0 {
		return nil
	}
	return t.read(func(r *store.Reader) (err error) {
		n.end, err = readKeysFrom(r, n.version.Space(db), from, min(count, namesPerRead), func(k store.Key) {
			n.keys = append(n.keys, store.Key{Hash: k.Hash, Name: bytes.Clone(k.Name), Kind: k.Kind, Deadline: k.Deadline})
		})
		return err
	})
}

// forgetIfStale reports whether the shard has given up keys since the names were read.
func (n *storedNames) forgetIfStale(s *shard) bool {
	if s.settled > n.version.number {
		n.version = nil
	}
	return n.version == nil
}

// endIn is where a step of a scan ends, in the shard that it starts in: after so many keys of memory
// and the store together, or where the names that have been read do. It is 0 for the shard's own end.
func (n *storedNames) endIn(tx *Tx, from uint64, count int) (end uint64) {
	shard := shardIndex(from)
	if shardIndex(n.end) == shard {
		end = n.end << shardBits
	}
	var hashes []uint64
	s := tx.shard(shard).spaces[tx.db]
	for i := 0; i < len(n.keys) && shardIndex(n.keys[i].Hash) == shard; i++ {
		if n.shows(tx, &n.keys[i]) {
			hashes = append(hashes, n.keys[i].Hash<<shardBits)
		}
	}
	if stored := len(hashes); stored > 0 && s != nil {
		for hash := range s.keys.From(from << shardBits) {
			if len(hashes)-stored > count || end != 0 && hash >= end {
				break
			}
			hashes = append(hashes, hash)
		}
		slices.Sort(hashes)
	}
	for i := count; i < len(hashes); i++ {
		if hashes[i] != hashes[count-1] {
			return hashes[i]
		}
	}
	return end
}

func (n *storedNames) shows(tx *Tx, k *store.Key) bool {
	return tx.engine.mayHold(n.version, tx.db) && !tx.shard(shardIndex(k.Hash)).spaces[tx.db].hides(k.Hash, k.Name)
}

// visitBefore takes the names up to a hash, or all if that is 0, which lie in a shard that is held.
// It counts those that memory does not hide.
func (n *storedNames) visitBefore(tx *Tx, end uint64, visit keyVisitor) (count int) {
	for ; len(n.keys) > 0 && (end == 0 || n.keys[0].Hash < end); n.keys = n.keys[1:] {
		k := &n.keys[0]
		if !n.shows(tx, k) {
			continue
		}
		if count++; Time(k.Deadline) != Never && tx.hasPassed(Time(k.Deadline)) {
			n.expired = append(n.expired, k.Name)
		} else {
			visit(k.Name, Kind(k.Kind))
		}
	}
	return count
}
