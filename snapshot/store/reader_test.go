package store

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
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

// Pebble takes the old tables away a moment before it shows the new ones. Its debug check is called in that moment.
func TestKeysAreThereWhileTheirTablesAreReplaced(t *testing.T) {
	s := New(Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger(), CacheBytes: 1 << 20}, Mark{})
	defer func() { noError(t, s.Close()) }()
	var rewriting atomic.Bool
	var reads, misses atomic.Int64
	s.opts.DebugCheck = func(*pebble.DB) error {
		if !rewriting.Load() {
			return nil
		}
		return s.Read(func(r *Reader) error {
			k, err := r.Key(Space{}, 0, nil)
			if reads.Add(1); k.Kind == 0 {
				misses.Add(1)
			}
			return err
		})
	}
	noError(t, s.Write(Mark{}, func(c *Checkpoint, _ int) error { return c.Put(Key{Class: Exact, Kind: 3}) }))
	rewriting.Store(true)
	_, err := s.rewriteSlice(span{appendSpace(nil, 0, 0), appendSpace(nil, 0, 1)})
	if noError(t, err); reads.Load() == 0 || misses.Load() > 0 {
		t.Errorf("%d of %d reads missed the key", misses.Load(), reads.Load())
	}
}
