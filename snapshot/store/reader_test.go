package store

import (
	"errors"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

func TestLookupsLetGoOfTablesThatACompactionHasReplaced(t *testing.T) {
	s := New(Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger(), CacheBytes: 1 << 20, MaxOpenTables: 10}, Mark{})
	defer func() { noError(t, s.Close()) }()
	for range 2 {
		noError(t, s.Write(Mark{}, func(c *Checkpoint, _ int) error { return c.Put(Key{Class: Exact, Kind: 3}) }))
	}
	levels, err := s.db.SSTables()
	noError(t, errors.Join(err, s.db.Compact(t.Context(), everything.start, everything.end, false)))
	for deadline := time.Now().Add(time.Minute); s.lookups.Uses(uint64(levels[0][0].FileNum)); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a deleted table would keep its space")
		}
	}
}
