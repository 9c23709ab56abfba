package wal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(fs vfs.FS) Options { return Options{FS: fs, Dir: "/", SegmentSize: 32 << 10} }

func newFS(t *testing.T) *vfs.MemFS {
	t.Helper()
	fs := vfs.NewCrashableMem()
	_, err := Create(options(fs))
	noError(t, err)
	return fs
}

func replay(opts Options, from Position) (records []string, r *Recovered, err error) {
	r, err = Replay(opts, from, func(record []byte) error {
		records = append(records, string(record))
		return nil
	})
	return records, r, err
}

func open(t *testing.T, opts Options) (*Log, []string) {
	t.Helper()
	records, r, err := replay(opts, 0)
	noError(t, err)
	l, err := r.Open()
	noError(t, err)
	return l, records
}

func commit(t *testing.T, l *Log, records ...string) {
	t.Helper()
	for _, record := range records {
		noError(t, l.Wait(l.Append([]byte(record))))
	}
}

func numbered(n, size int) (records []string) {
	for i := range n {
		records = append(records, fmt.Sprint(i, strings.Repeat("r", size)))
	}
	return records
}

func requireRecords(t *testing.T, fs vfs.FS, from Position, want []string) {
	t.Helper()
	got, _, err := replay(options(fs), from)
	if noError(t, err); !slices.Equal(got, want) {
		t.Fatalf("replayed %d records, want %d, or they differ", len(got), len(want))
	}
}

func TestCommittedRecordsSurvivePowerLoss(t *testing.T) {
	fs := newFS(t)
	l, _ := open(t, options(fs))
	want := append(numbered(100, 700), "", strings.Repeat("larger than a segment", 5000), "last")
	commit(t, l, want...)
	l.Append([]byte("never waited for"))
	requireRecords(t, fs.CrashClone(vfs.CrashCloneCfg{}), 0, want)
}

func TestDeferredLogWritesAtOnceAndSyncsWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := newFS(t)
		opts := options(fs)
		opts.Deferred = true
		l, _ := open(t, opts)
		commit(t, l, "a")
		requireRecords(t, fs, 0, []string{"a"})
		requireRecords(t, fs.CrashClone(vfs.CrashCloneCfg{}), 0, nil)
		time.Sleep(time.Second)
		requireRecords(t, fs.CrashClone(vfs.CrashCloneCfg{}), 0, []string{"a"})
		noError(t, l.Close())
	})
}

func TestRecoverySyncsWhatItReplayed(t *testing.T) {
	fs := newFS(t)
	killed, _ := open(t, options(fs))
	noError(t, killed.writeFrame(append(make([]byte, frameHeaderSize), 1, 'a')))
	open(t, options(fs))
	requireRecords(t, fs.CrashClone(vfs.CrashCloneCfg{}), 0, []string{"a"})
}

func TestDiscardKeepsWhatFollowsTheCheckpoint(t *testing.T) {
	fs := newFS(t)
	l, _ := open(t, options(fs))
	commit(t, l, numbered(100, 700)...)
	noError(t, l.Rotate())
	commit(t, l, "before")
	cut := l.End()
	commit(t, l, "after")
	noError(t, l.Discard(cut))
	if numbers, _ := listSegments(fs, "/"); len(numbers) != 1 {
		t.Errorf("segments %v remain", numbers)
	}
	requireRecords(t, fs, cut, []string{"after"})
	requireDamage(t, fs, 0, ".log")
	requireDamage(t, fs, l.End()+1, ".log")
}

// Power is lost before each file operation in turn, with some unsynced blocks kept.
func TestPowerLossAtEveryOperation(t *testing.T) {
	fs, rng := newFS(t), rand.New(rand.NewPCG(1, 2))
	want, committed := numbered(25, 5000), 0
	check := errorfs.InjectorFunc(func(errorfs.Op) error {
		crashed := fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rng})
		l, got := open(t, options(crashed))
		if len(got) < committed || !slices.Equal(got, want[:len(got)]) {
			t.Fatalf("%d records were committed, but %d came back", committed, len(got))
		}
		commit(t, l, "new")
		requireRecords(t, crashed.CrashClone(vfs.CrashCloneCfg{}), 0, append(got, "new"))
		return nil
	})
	l, _ := open(t, options(errorfs.Wrap(fs, check)))
	for ; committed < len(want); committed++ {
		commit(t, l, want[committed])
	}
	noError(t, l.Close())
}

func TestFailedOperationIsNeverAcknowledged(t *testing.T) {
	for failAt := range int32(60) {
		fs := newFS(t)
		var remaining atomic.Int32
		var reported error
		opts := options(errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind != errorfs.OpGetDiskUsage && op.Kind != errorfs.OpFilePreallocate && remaining.Add(-1) == 0 {
				return errorfs.ErrInjected
			}
			return nil
		})))
		opts.OnFailure = func(err error) { reported = err }
		l, _ := open(t, opts)
		remaining.Store(failAt + 1)
		acknowledged := 0
		for l.Wait(l.Append(make([]byte, 3000))) == nil && acknowledged < 100 {
			acknowledged++
		}
		if err := l.Wait(l.Append(nil)); !errors.Is(err, errorfs.ErrInjected) || !errors.Is(reported, errorfs.ErrInjected) {
			t.Fatalf("after a failure: Wait gave %v, OnFailure got %v", err, reported)
		}
		if _, got := open(t, options(fs.CrashClone(vfs.CrashCloneCfg{}))); len(got) < acknowledged {
			t.Fatalf("%d records were acknowledged, but %d came back", acknowledged, len(got))
		}
		// A restart with no loss of power finds the half-done work too.
		restarted, got := open(t, options(fs))
		commit(t, restarted, "new")
		requireRecords(t, fs.CrashClone(vfs.CrashCloneCfg{}), 0, append(got, "new"))
	}
}
