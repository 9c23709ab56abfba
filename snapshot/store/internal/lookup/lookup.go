// Package lookup finds single keys in Pebble's tables, about three times as fast as
// Pebble's iterators do when the data is larger than their cache.
//
// It keeps each table's index and Bloom filter as flat arrays, and reads one block into
// a buffer that is used again. Pebble's own packages check and decode that block. Whenever
// anything is out of the ordinary it gives no answer, and the caller asks Pebble.
//
// It heeds no range deletion, so it is only for keys that none has covered.
package lookup

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"
)

// Options says where the tables are, and what may be spent on them.
type Options struct {
	Pebble *pebble.Options
	Dir    string
	// IndexBytes is for indexes and, as far as it goes, Bloom filters. BlockBytes is for blocks.
	IndexBytes, BlockBytes int64
	MaxOpenFiles           int
}

// Tables follows the tables of a database that has no memtable. Its methods may be called concurrently.
type Tables struct {
	opts    Options
	version atomic.Pointer[version] // nil if it is not known
	blocks  blockCache

	following sync.Mutex
	files     map[uint64]*file // by number

	open, indexBytes, filterBytes, filterRoom atomic.Int64
	hits, misses                              atomic.Int64
}

// version has runs of tables, the newest first. Those of one run are in order and do not overlap.
type version [][]table

// table may be only a part of its file.
type table struct {
	start, end []byte
	bottom     bool
	*file
}

// candidate is a table that spans a key.
type candidate struct {
	*table
	spared uint64 // 1 if its filter rules the key out
}

// New returns Tables that give no answer until they follow a database.
func New(opts Options) *Tables {
	return &Tables{opts: opts, blocks: newBlockCache(opts.BlockBytes)}
}

// Follow catches up with a database or, if that is nil, lets go of all files. It has to come after each
// ingestion. After a compaction the answers stay right without it, but deleted files stay open.
func (ts *Tables) Follow(db *pebble.DB) {
	ts.following.Lock()
	defer ts.following.Unlock()
	var next *version
	old := ts.files
	if ts.files = map[uint64]*file{}; db != nil {
		if levels, err := db.SSTables(); err == nil {
			next = new(ts.arrange(levels, old))
		}
	}
	ts.version.Store(next)
	for number, f := range old {
		if ts.files[number] == nil {
			f.retire(ts)
		}
	}
}

// Uses reports whether Follow would let go of a file that Pebble has deleted.
func (ts *Tables) Uses(number uint64) bool {
	ts.following.Lock()
	defer ts.following.Unlock()
	return ts.files[number] != nil
}

func (ts *Tables) arrange(levels [][]pebble.SSTableInfo, old map[uint64]*file) (v version) {
	slices.SortStableFunc(levels[0], func(a, b pebble.SSTableInfo) int { return cmp.Compare(a.LargestSeqNum, b.LargestSeqNum) })
	slices.Reverse(levels[0])
	var size int64
	for level, infos := range levels {
		for i, info := range infos {
			number := uint64(info.BackingSSTNum)
			ts.files[number] = cmp.Or(ts.files[number], old[number], &file{number: number, name: info.BackingSSTNum.String() + ".sst"})
			t := table{info.Smallest.UserKey, info.Largest.UserKey, level == len(levels)-1, ts.files[number]}
			if !info.Largest.IsExclusiveSentinel() {
				t.end = append(slices.Clip(t.end), 0)
			}
			if i == 0 || level == 0 { // Those of level 0 may overlap.
				v = append(v, nil)
			}
			v[len(v)-1], size = append(v[len(v)-1], t), size+int64(info.Size)
		}
	}
	ts.filterRoom.Store(ts.opts.IndexBytes - size/dataPerIndexByte)
	return v
}

// Get returns a value that is valid until the scratch is next used. Its results mean nothing unless it knows.
func (ts *Tables) Get(s *Scratch, key []byte) (value []byte, found, knows bool) {
	v := ts.version.Load()
	if v == nil {
		return nil, false, false
	}
	candidates := make([]candidate, 0, 16)
	for _, run := range *v {
		i := sort.Search(len(run), func(i int) bool { return bytes.Compare(key, run[i].end) < 0 })
		if i < len(run) && bytes.Compare(key, run[i].start) >= 0 {
			candidates = append(candidates, candidate{table: &run[i]})
		}
	}
	hash := xxh3.Hash(key)
	for i, c := range candidates {
		if x := c.index.Load(); x != nil && x.filter != nil {
			candidates[i].spared = 1 - probe(x.filter, hash)
		}
	}
	for _, c := range candidates {
		if c.spared == 1 {
			continue
		}
		switch value, result := c.get(ts, s, key); result {
		case unknown:
			return nil, false, false
		case set, deleted:
			return value, result == set, true
		}
	}
	return nil, false, true
}

// Usage is the memory that is taken, and how many blocks were found in it and read from a file.
func (ts *Tables) Usage() (bytes, hits, misses int64) {
	return ts.indexBytes.Load() + ts.filterBytes.Load() + ts.blocks.bytes.Load(), ts.hits.Load(), ts.misses.Load()
}

// Count adds what a scratch has seen to the usage.
func (ts *Tables) Count(s *Scratch) {
	if s.hits > 0 {
		ts.hits.Add(s.hits)
	}
	if s.misses > 0 {
		ts.misses.Add(s.misses)
	}
	s.hits, s.misses = 0, 0
}
