package lookup

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// dataPerIndexByte allows for blocks that have been compressed a little.
const dataPerIndexByte = BlockSize * 3 / 4 / int64(unsafe.Sizeof(indexEntry{}))

var errUnusual = errors.New("the table has a layout that only Pebble reads")

// result is what one table says of a key.
type result uint8

const (
	unknown result = iota
	absent
	set
	deleted
)

// file is opened when it is first asked.
type file struct {
	number uint64
	name   string
	index  atomic.Pointer[index]

	// mu is shared to read, and held to open or to close.
	mu      sync.RWMutex
	data    vfs.File
	retired bool
}

// index never changes.
type index struct {
	blocks   []indexEntry
	filter   []byte // nil if there was no room
	checksum block.ChecksumType
}

// indexEntry is a block, which starts where the last one ends.
type indexEntry struct {
	// bound is how a key begins that is at or after the block's own, and before the next block's.
	bound keyStart
	end   uint32
}

// keyStart is padded with zeros. It is long enough to reach the end of a hash in any key of the store.
type keyStart [28]byte

func (x *index) bytes() int64 { return int64(cap(x.blocks)) * int64(unsafe.Sizeof(indexEntry{})) }

func (t *table) get(ts *Tables, s *Scratch, key []byte) (value []byte, r result) {
	x := t.index.Load()
	if x == nil {
		if x = t.open(ts); x == nil {
			return nil, unknown
		}
	}
	var start keyStart
	copy(start[:], key)
	i, after := 0, len(x.blocks)
	for i < after {
		if middle := (i + after) / 2; bytes.Compare(x.blocks[middle].bound[:], start[:]) < 0 {
			i = middle + 1
		} else {
			after = middle
		}
	}
	for r = absent; i < len(x.blocks) && r == absent; i++ {
		data, err := t.block(ts, s, x, i)
		if err != nil {
			return nil, unknown
		}
		if value, r = s.find(ts.opts.Pebble, data, key); x.blocks[i].bound != start {
			break
		}
	}
	return value, r
}

func (f *file) block(ts *Tables, s *Scratch, x *index, i int) (data []byte, err error) {
	tag := f.number<<32 | uint64(i)
	if data, found := ts.blocks.get(tag, s.decoded); found {
		s.decoded, s.hits = data, s.hits+1
		return data, nil
	}
	var at block.Handle
	if s.misses++; i > 0 {
		at.Offset = uint64(x.blocks[i-1].end)
	}
	at.Length = uint64(x.blocks[i].end) - at.Offset - block.TrailerLen
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.retired {
		return nil, errUnusual
	}
	if data, err = s.read(f.data, at, x.checksum); err == nil {
		ts.blocks.offer(tag, data)
	}
	return data, err
}

// open returns nil if there is no room, or the file cannot be read. The next call tries again.
func (t *table) open(ts *Tables) *index {
	if ts.indexBytes.Load()+ts.filterBytes.Load() >= ts.opts.IndexBytes || ts.open.Load() >= int64(ts.opts.MaxOpenFiles) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retired || t.data != nil {
		return t.index.Load()
	}
	// The filters of the bottom level are by far the most, and spare a read only for a key that is missing.
	filterRoom := ts.filterRoom.Load()
	if t.bottom {
		filterRoom = filterRoom * 4 / 5
	}
	files := ts.opts.Pebble.FS
	data, err := files.Open(files.PathJoin(ts.opts.Dir, t.name), vfs.RandomReadsOption)
	if err != nil {
		return nil
	}
	x, err := readIndex(ts.opts.Pebble, data, filterRoom-ts.filterBytes.Load())
	if err != nil {
		_ = data.Close() // It is open only for reading.
		return nil
	}
	t.data = data
	t.index.Store(x)
	ts.account(x, 1)
	return x
}

func (ts *Tables) account(x *index, sign int64) {
	ts.open.Add(sign)
	ts.indexBytes.Add(sign * x.bytes())
	ts.filterBytes.Add(sign * int64(cap(x.filter)))
}

func (f *file) retire(ts *Tables) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.retired = true; f.data != nil {
		_ = f.data.Close() // It is open only for reading.
		ts.account(f.index.Load(), -1)
	}
}

// borrowed is a file that its reader leaves open.
type borrowed struct{ vfs.File }

func (borrowed) Close() error { return nil }

func readIndex(opts *pebble.Options, data vfs.File, filterRoom int64) (*index, error) {
	readable, err := sstable.NewSimpleReadable(borrowed{data})
	if err != nil {
		return nil, err
	}
	table, err := sstable.NewReader(context.Background(), readable, opts.MakeReaderOptions())
	if err != nil {
		return nil, err
	}
	x := &index{checksum: table.BlockReader().ChecksumType()}
	layout, err := table.Layout()
	if err = errors.Join(err, table.Close()); err != nil {
		return nil, err
	}
	if !layout.Format.BlockColumnar() || len(layout.ValueBlock) > 0 || readable.Size() > math.MaxUint32 {
		return nil, errUnusual
	}
	var s Scratch
	x.blocks = make([]indexEntry, 0, len(layout.Data))
	for _, at := range layout.Index {
		entries, err := s.read(data, at, x.checksum)
		if err == nil {
			err = x.addBlocks(opts, entries)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(layout.Filter) == 1 && strings.HasSuffix(layout.Filter[0].Name, FilterPolicy{}.Name()) && layout.Filter[0].Length >= lineBytes &&
		int64(layout.Filter[0].Length) <= filterRoom {
		filter, err := s.read(data, layout.Filter[0].Handle, x.checksum)
		if err != nil {
			return nil, err
		}
		x.filter = slices.Clone(filter)
	}
	return x, nil
}

func (x *index) addBlocks(opts *pebble.Options, entries []byte) error {
	var iter colblk.IndexIter
	if err := iter.Init(opts.Comparer, entries, block.NoTransforms); err != nil {
		return err
	}
	for valid := iter.First(); valid; valid = iter.Next() {
		at, err := iter.BlockHandleWithProperties()
		var start uint64
		if len(x.blocks) > 0 {
			start = uint64(x.blocks[len(x.blocks)-1].end)
		}
		if err != nil || at.Offset != start {
			return errors.Join(err, errUnusual)
		}
		entry := indexEntry{end: uint32(at.Offset + at.Length + block.TrailerLen)}
		copy(entry.bound[:], iter.Separator())
		x.blocks = append(x.blocks, entry)
	}
	return nil
}
