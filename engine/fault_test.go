package engine

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/wal"
)

// faultyLife has one client, so that its file operations come in nearly the same order each time.
func faultyLife(from remains, seed uint64, durability Durability) *life {
	return &life{from: from.copy(), seed: seed, workers: 1, units: 25, opts: Options{Durability: durability, CheckpointWALBytes: 1 << 20}}
}

// usedRemains has checkpoints, a log behind them, and a torn tail.
func usedRemains(t *testing.T) remains {
	l := faultyLife(freshRemains(), 1, Strict)
	var last atomic.Bool
	l.meddle = func(op simdisk.Op) error {
		if last.Load() && op.Kind == simdisk.Sync {
			l.crash()
		}
		return nil
	}
	l.units, l.finally = 60, func() error {
		last.Store(true)
		return l.engine.Do(Write, [][]byte{nil}, func(tx *Tx) error { return tx.Set(nil, noise(2000), Never) })
	}
	left, err := l.live()
	noError(t, err)
	return left.afterPowerLoss(rand.New(rand.NewPCG(1, 1)))
}

// requireRecovery starts again, with or without a loss of power first. Then it loses power for
// certain, which shows whether the start has relied on bytes that only seemed to be synced.
func requireRecovery(t *testing.T, left remains, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	if random.IntN(3) == 0 {
		left = left.afterPowerLoss(random)
	}
	for _, units := range []int{3, 0} {
		l := faultyLife(left, seed, Strict)
		l.units, l.finally, l.opts.Storage = units, func() error { l.crash(); return nil }, Storage(random.IntN(2))
		var err error
		if left, err = l.live(); err != nil {
			t.Fatalf("after operation %d: %v", seed, err)
		}
		left = left.afterPowerLoss(random)
	}
}

// inTurn calls run with 0, 1, 2 and so on, until it reports that there was no such operation.
func inTurn(t *testing.T, run func(n uint64) (reached bool)) {
	n := uint64(0)
	for run(n) {
		n += uint64(stride())
	}
	if t.Logf("%d operations", n); n < 10 {
		t.Error("that is too few")
	}
}

func TestEachFileOperationFailsInTurn(t *testing.T) {
	changes := []simdisk.Kind{simdisk.Create, simdisk.Allocate, simdisk.Write, simdisk.Sync, simdisk.Rename}
	starts := map[string]remains{"new": freshRemains(), "used": usedRemains(t)}
	for name, fault := range map[string]struct {
		start      string
		durability Durability
		err        error
		kinds      []simdisk.Kind // nil is all
		lasts      bool
	}{
		"EIO":                     {"used", Strict, syscall.EIO, nil, false},
		"EIO with hybrid storage": {"used", Strict, syscall.EIO, nil, false},
		"EIO in a new directory":  {"new", EverySec, syscall.EIO, append(changes, simdisk.Remove), false},
		"EIO from then on":        {"used", Strict, syscall.EIO, changes, true},
		"ENOSPC":                  {"used", Strict, syscall.ENOSPC, changes, false},
		"short write":             {"used", Strict, io.ErrShortWrite, []simdisk.Kind{simdisk.Write}, false},
		"failed sync in everysec": {"used", EverySec, syscall.EIO, []simdisk.Kind{simdisk.Sync}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inTurn(t, func(n uint64) bool {
				var seen atomic.Uint64
				var failedLog, retried, vital atomic.Bool
				l := faultyLife(starts[fault.start], 2, fault.durability)
				if strings.HasSuffix(name, "hybrid storage") {
					l.opts.Storage, l.opts.CacheBytes = Hybrid, 4<<20
				}
				// Pebble does not always wrap an error.
				l.tolerate = func(err error) bool {
					return strings.Contains(err.Error(), fault.err.Error()) || errors.Is(err, ErrDiskFull)
				}
				l.meddle = func(op simdisk.Op) error {
					toLog := strings.Contains(op.Path, "/wal/0") && (op.Kind == simdisk.Write || op.Kind == simdisk.Sync) && l.ledger.Load() != nil
					retried.CompareAndSwap(false, toLog && failedLog.Load())
					counts := fault.kinds == nil || slices.Contains(fault.kinds, op.Kind)
					if counts && seen.Add(1) == n+1 || fault.lasts && seen.Load() > n {
						failedLog.CompareAndSwap(false, toLog)
						vital.Store(strings.Contains(op.Path, "MANIFEST") || strings.Contains(op.Path, "marker") || strings.HasSuffix(op.Path, "/checkpoint") ||
							l.ledger.Load() == nil)
						return fault.err
					}
					return nil
				}
				left, err := l.live()
				if err != nil || retried.Load() || failedLog.Load() && l.fatal == nil && len(l.engine.Failed()) == 0 {
					t.Fatalf("operation %d: got %v; the log had a failure: %v, and went on: %v", n, err, failedLog.Load(), retried.Load())
				}
				if l.fatal != nil && !fault.lasts && !vital.Load() {
					t.Fatalf("operation %d: it need not have ended: %v", n, l.fatal)
				}
				requireRecovery(t, left, n)
				return seen.Load() > n
			})
		})
	}
}

func (l *life) set(size int) error {
	return l.engine.Do(Write, [][]byte{nil}, func(tx *Tx) error { return tx.Set(nil, make([]byte, size), Never) })
}

// Someone else takes all free space, and whatever is freed later.
func TestDiskFillsAtEachFileOperation(t *testing.T) {
	start := usedRemains(t)
	inTurn(t, func(n uint64) bool {
		var seen atomic.Uint64
		l := faultyLife(start, 3, Durability(n%2))
		l.opts.Storage = Storage(n / 2 % 2)
		l.tolerate = func(err error) bool {
			return errors.Is(err, ErrDiskFull) || wal.NoSpace(err) && !strings.Contains(err.Error(), "log failed")
		}
		l.meddle = func(op simdisk.Op) error {
			if op.Kind != simdisk.Read && l.ledger.Load() != nil && seen.Add(1) == n+1 {
				l.from.disk.Squeeze(true)
			}
			return nil
		}
		l.finally = func() error {
			if n%3 == 0 && seen.Load() > n {
				l.crash()
			}
			return nil
		}
		left, err := l.live()
		if err != nil || seen.Load() <= n {
			noError(t, err)
			return false
		}

		left.disk.Squeeze(true) // A background job may have been about to.
		restarted := faultyLife(left, 4, Strict)
		restarted.opts.Storage = Storage(n / 4 % 2)
		restarted.units, restarted.tolerate, restarted.finally = 10, l.tolerate, func() error {
			if err := restarted.set(1); !errors.Is(err, ErrDiskFull) {
				return fmt.Errorf("a write to a full disk gave %w", err)
			}
			restarted.from.disk.Squeeze(false)
			restarted.engine.lookAtDisk()
			return errors.Join(restarted.set(1), restarted.engine.Checkpoint())
		}
		if left, err = restarted.live(); err != nil {
			t.Fatalf("operation %d: %v", n, err)
		}
		requireRecovery(t, left, n)
		return true
	})
}

// A pause is never shorter than it should be, so a slow machine only sees fewer attempts.
func TestLastingFailureIsNoBusyLoop(t *testing.T) {
	inStore := func(op simdisk.Op) bool {
		return strings.HasSuffix(op.Path, ".sst") && !strings.Contains(op.Path, "incoming/")
	}
	start := usedRemains(t).disk
	for name, fails := range map[string]func(op simdisk.Op, opened bool) bool{
		"checkpoints": func(op simdisk.Op, opened bool) bool { return strings.Contains(op.Path, "incoming/") && opened },
		"compactions": func(op simdisk.Op, _ bool) bool { return op.Kind == simdisk.Create && inStore(op) },
		"reads":       func(op simdisk.Op, opened bool) bool { return op.Kind == simdisk.Read && inStore(op) && opened },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var failures atomic.Int64
			var opened, mended atomic.Bool
			disk := start.Killed()
			disk.Before = func(op simdisk.Op) error {
				if inStore(op) && name == "reads" {
					time.Sleep(time.Millisecond) // Pebble's first look at its tables must outlast the start.
				}
				if fails(op, opened.Load()) && !mended.Load() {
					failures.Add(1)
					return syscall.EIO
				}
				return nil
			}
			db := openWith(t, Options{FS: disk, Dir: dataDir, MinFreeDisk: 1 << 30})
			opened.Store(true)
			for i := range 10 {
				db.add(filters.KindBloom, "", numbered(fmt.Sprint(i), 100))
				_ = db.Checkpoint() // It may be meant to fail.
			}
			disk.SetCapacity(100 << 20) // Pressure now asks for checkpoints all the time.
			eventually(t, "something failed", func() bool { return failures.Load() > 0 })
			before, started := failures.Load(), time.Now()
			time.Sleep(time.Second)
			if rate := float64(failures.Load()-before) / time.Since(started).Seconds(); rate > map[bool]float64{true: 4, false: 30}[name == "checkpoints"] {
				t.Errorf("there were %.0f attempts a second", rate)
			}
			mended.Store(true)
			noError(t, db.Checkpoint())
			openOn(t, disk.Killed()).requireSame(db, "")
		})
	}
}
