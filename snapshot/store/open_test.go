package store

import (
	"path"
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
