package wal

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const syncTime = 10 * time.Millisecond

func slowLog(t *testing.T, syncs *atomic.Int32) *Log {
	l, _ := open(t, Options{Dir: "/", FS: errorfs.Wrap(newFS(t), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData {
			syncs.Add(1)
			time.Sleep(syncTime)
		}
		return nil
	}))})
	syncs.Store(0)
	return l
}

// Without gathering, the writers would form two groups that take turns.
func TestWritersThatComeBackShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds = 20
		var syncs, commits atomic.Int32
		l := slowLog(t, &syncs)
		var writers sync.WaitGroup
		for i := range 50 {
			writers.Go(func() {
				for ; syncs.Load() < rounds; commits.Add(1) {
					time.Sleep(time.Duration(i+1) * time.Microsecond)
					commit(t, l, "r")
				}
			})
		}
		if writers.Wait(); commits.Load() < 35*syncs.Load() {
			t.Errorf("%d commits took %d syncs", commits.Load(), syncs.Load())
		}
		commit(t, l, "r") // It may wait for a crowd that has gone.
		started := time.Now()
		if commit(t, l, "r"); time.Since(started) != syncTime {
			t.Errorf("a writer on its own took %v", time.Since(started))
		}
	})
}

func TestWaitersShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var syncs atomic.Int32
		l := slowLog(t, &syncs)
		var writers sync.WaitGroup
		for range 50 {
			writers.Go(func() { commit(t, l, "r") })
		}
		writers.Wait()
		if n := syncs.Load(); n < 1 || n > 2 {
			t.Errorf("50 writers took %d syncs", n)
		}
		started := time.Now()
		if commit(t, l, "r"); time.Since(started) > syncTime+patience {
			t.Errorf("the writer after them took %v", time.Since(started))
		}
	})
}

func TestFailureReachesAllWhoQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		l, _ := open(t, options(errorfs.Wrap(newFS(t), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData && failing.Load() {
				time.Sleep(syncTime)
				return errorfs.ErrInjected
			}
			return nil
		}))))
		failing.Store(true)
		var writers sync.WaitGroup
		for range 5 {
			writers.Go(func() {
				if l.Wait(l.Append([]byte("r"))) == nil {
					t.Error("a record was acknowledged")
				}
			})
			synctest.Wait()
		}
		writers.Wait()
	})
}
