package store

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

func TestCompactionsMakeLargeBlocksOnlyOfPages(t *testing.T) {
	const values, page = 2000, 4096
	for name, c := range map[string]struct {
		size        func(i int) int
		cache       uint64
		least, most uint64 // bytes of values in a block
	}{
		"pages":               {func(int) int { return page }, 0, 12 * page, filterBlockSize},
		"pages beside reads":  {func(int) int { return page }, 1 << 20, page, 2 * page},
		"short values":        {func(int) int { return 100 }, 0, page / 2, page},
		"half pages":          {func(int) int { return 2100 }, 0, page / 2, page},
		"some longer than so": {func(i int) int { return 100 + 3000*(1-min(1, i%100)) }, 0, page / 2, page},
	} {
		s := New(Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger(), MinFree: 1 << 30, CacheBytes: c.cache}, Mark{})
		for range 2 {
			noError(t, s.Write(Mark{}, func(out *Checkpoint, db int) (err error) {
				for i := 0; i < values && db == 0 && err == nil; i++ {
					err = out.Put(Key{Class: Exact, Kind: 3, Hash: uint64(i), Small: make([]byte, c.size(i))})
				}
				return err
			}))
		}
		noError(t, s.db.Compact(t.Context(), everything.start, everything.end, false))
		levels, err := s.db.SSTables(pebble.WithProperties())
		noError(t, err)
		var bytes, blocks uint64
		for _, table := range levels[len(levels)-1] {
			bytes, blocks = bytes+table.Properties.RawValueSize, blocks+table.Properties.NumDataBlocks
		}
		if noError(t, s.Close()); bytes/blocks < c.least || bytes/blocks > c.most {
			t.Errorf("%s: %d bytes in %d blocks", name, bytes, blocks)
		}
	}
}
