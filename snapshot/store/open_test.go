package store

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/go-hclog"
)

// A compaction that outlived a failed Open would panic on what that has freed.
func TestCompactionsThatAreDueWaitUntilTheStoreIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing, compacted atomic.Bool
		fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && path.Dir(op.Path) == "/store" && path.Ext(op.Path) == ".sst" {
				compacted.Store(true)
			}
			if op.Kind == errorfs.OpRename && strings.Contains(op.Path, "temporary") && failing.Load() {
				return errorfs.ErrInjected
			}
			return nil
		}))
		opts, mark := Options{FS: fs, Dir: "/store", Logger: hclog.NewNullLogger()}, Mark{NextID: 1}
		s := New(opts, Mark{})
		s.opts.DisableAutomaticCompactions = true
		for mark.Position < 20 {
			mark.Position++
			noError(t, s.Write(mark, func(*Checkpoint, int) error { return nil }))
		}
		noError(t, s.Close())

		s = New(opts, mark)
		for _, fails := range []bool{true, true, false} {
			failing.Store(fails)
			err := s.Open()
			if time.Sleep(time.Second); (err != nil) != fails || compacted.Load() == fails {
				t.Fatalf("got %v; a compaction has run: %v", err, compacted.Load())
			}
		}
		noError(t, s.Close())
	})
}

// Open changes files, so it must not be the first to meet damage.
func TestStoreThatLoadsAlsoOpens(t *testing.T) {
	fs, mark := vfs.NewMem(), Mark{NextID: 1}
	opts := Options{FS: fs, Dir: "/store", Logger: hclog.NewNullLogger()}
	s := New(opts, Mark{})
	s.opts.DisableAutomaticCompactions = true
	for mark.Position < 2 { // Pebble skips the Bloom filters of its last level.
		mark.Position++
		noError(t, s.Write(mark, func(*Checkpoint, int) error { return nil }))
	}
	noError(t, s.Close())
	names, err := fs.List(opts.Dir)
	noError(t, err)
	table := slices.Max(slices.DeleteFunc(names, func(name string) bool { return path.Ext(name) != ".sst" }))
	file, err := fs.Open(path.Join(opts.Dir, table))
	noError(t, err)
	data, err := io.ReadAll(file)
	noError(t, errors.Join(err, file.Close()))

	opened := 0
	for i := range data {
		opts.FS = vfs.NewMem()
		_, err := vfs.Clone(fs, opts.FS, opts.Dir, opts.Dir)
		noError(t, err)
		file, err := opts.FS.OpenReadWrite(path.Join(opts.Dir, table), vfs.WriteCategoryUnspecified)
		noError(t, err)
		_, err = file.WriteAt([]byte{data[i] ^ 1}, int64(i))
		if noError(t, errors.Join(err, file.Close())); Load(opts, new(listing)) != nil {
			continue
		}
		s := New(opts, mark)
		if err := errors.Join(s.Open(), s.Close()); err != nil {
			t.Fatalf("with a flip at %d: %v", i, err)
		}
		opened++
	}
	if opened == 0 {
		t.Error("no flip was in a block that a load has no need of")
	}
}
