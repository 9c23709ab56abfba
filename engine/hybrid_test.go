package engine

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/store"
)

// noCache is too small for any block, so that each read goes to the disk.
const noCache = 4 << 10

func readsTable(op simdisk.Op) bool {
	return op.Kind == simdisk.Read && strings.HasSuffix(op.Path, ".sst")
}

// hybridWith opens what fill has left with all keys in memory.
func hybridWith(t *testing.T, opts Options, fill func(testDB)) testDB {
	t.Helper()
	opts.Dir = dataDir
	db := openWith(t, Options{FS: opts.FS, Dir: dataDir, Clock: opts.Clock})
	fill(db)
	noError(t, db.Close())
	opts.Storage = Hybrid
	return openWith(t, opts)
}

func (db testDB) addMembers(key string, members [][]byte) {
	db.t.Helper()
	db.write([]byte(key), func(tx *Tx) error {
		_, err := tx.SetAdd([]byte(key), members)
		return err
	})
}

func hasMember(tx *Tx, key, member []byte) (found bool, err error) {
	err = tx.GetFields(key, Set, [][]byte{member}, func(_ []byte, there bool) { found = there })
	return found, err
}

// resident counts what memory has of strings, hashes and sets.
func (db testDB) resident() (entries int) {
	db.withAllLocked(func() {
		for i := range db.shards {
			for _, s := range db.shards[i].spaces {
				if s == nil {
					continue
				}
				entries += s.gone.Len()
				for _, o := range s.keys.From(0) {
					if !o.kind.isFilter() {
						entries++
					}
				}
			}
		}
	})
	return entries
}

func TestWhatDoesNotFitInMemoryOpensWithHybridStorage(t *testing.T) {
	for _, key := range []func(int) []byte{func(i int) []byte { return fmt.Append(nil, i) }, func(int) []byte { return nil }} {
		opts := Options{FS: vfs.NewMem(), Dir: dataDir}
		db := openWith(t, opts)
		db.everything(func(tx *Tx) {
			for i, name := range numbered("field", 10_000) {
				_, err := tx.HashSet(key(i), [][]byte{name, make([]byte, 4000)})
				noError(t, err)
			}
		})
		noError(t, db.Close())
		opts.MaxMemory, opts.CacheBytes = filters.HeldBytes()+24<<20, 1<<20
		if _, err := Open(opts); !errors.Is(err, ErrDoesNotFit) || !strings.Contains(err.Error(), "--storage hybrid") {
			t.Fatalf("got %v", err)
		}
		for _, opts.Storage = range []Storage{Hybrid, Memory} {
			opts.MaxMemory += uint64(1-opts.Storage) * 16 << 20 // With the headroom, that is just enough.
			if db = openWith(t, opts); !db.exists(string(key(9))) || db.Close() != nil {
				t.Errorf("a key is gone with %v storage", opts.Storage)
			}
		}
	}
}

func (db testDB) storedTimers() (count int) {
	noError(db.t, db.tier.read(func(r *store.Reader) error {
		return r.Timers(db.tier.version.Load().Space(0), store.Timer{}, func(store.Timer) bool { count++; return true })
	}))
	return count
}

func TestKeysOnDiskExpireWithNoRead(t *testing.T) {
	clock, names := newTestClock(), numbered("key", 1000)
	var failing atomic.Bool
	fs := watched(vfs.NewMem(), func(op errorfs.Op) error {
		if failing.Load() && isCheckpointFile(op) {
			return errorfs.ErrInjected
		}
		return nil
	})
	db := hybridWith(t, Options{FS: fs, Clock: clock.read}, func(db testDB) {
		db.everything(func(tx *Tx) {
			for i, name := range names {
				noError(t, tx.Set(name, nil, clock.now()+Time(10+i%2*1000)))
			}
		})
	})
	db.everything(func(tx *Tx) {
		tx.Persist(names[0])
		tx.Expire(names[1], clock.now()+5)
		tx.Expire(names[2], clock.now()+5000)
		tx.Delete(names[3])
	})
	failing.Store(true)
	requireError(t, db.Checkpoint(), errorfs.ErrInjected)
	failing.Store(false)
	var told atomic.Bool
	db.NewWatcher(func(Change) { told.Store(true) }).Add(0, names[4])
	for _, step := range []struct{ after, keys int }{{10, 500}, {1000, 2}, {5000, 1}} {
		clock.millis.Add(int64(step.after))
		eventually(t, fmt.Sprint(step.keys, " keys are left"), func() bool { return db.Len() == step.keys })
		if noError(t, db.Checkpoint()); db.storedTimers() != step.keys-1 || !told.Load() {
			t.Fatalf("there are %d timers for %d keys, or a watcher was not told", db.storedTimers(), step.keys)
		}
	}
}

func TestAReadThatFailsChangesNothing(t *testing.T) {
	disk, allowed := simdisk.New(), new(atomic.Int64)
	allowed.Store(math.MaxInt64)
	disk.Before = func(op simdisk.Op) error {
		if readsTable(op) && allowed.Add(-1) < 0 {
			return syscall.EIO
		}
		return nil
	}
	keys, members := [][]byte{[]byte("a"), []byte("b"), []byte("long")}, numbered("member", 3000)
	fill := func(db testDB) {
		db.addMembers("a", members)
		db.addMembers("b", members[1:])
		db.store("long", noise(100_000))
	}
	for what, change := range map[string]func(tx *Tx) error{
		"add":    func(tx *Tx) error { _, err := tx.SetAdd(keys[0], numbered("new", 3)); return err },
		"remove": func(tx *Tx) error { _, err := tx.RemoveFields(keys[0], Set, members[:3]); return err },
		"pop":    func(tx *Tx) error { return tx.SetPop(keys[0], 500, func([]byte) {}) },
		"append": func(tx *Tx) error { _, err := tx.Append(keys[2], keys[0]); return err },
		"copy":   func(tx *Tx) error { _, err := tx.Copy(keys[2], 0, keys[1], true); return err },
		"delete": func(tx *Tx) error { tx.Delete(keys[0]); tx.Delete(keys[1]); return nil },
	} {
		noError(t, disk.RemoveAll(dataDir))
		db := hybridWith(t, Options{FS: disk, CacheBytes: noCache}, fill)
		failures := int64(0)
		for logged, _ := db.LogBytes(); ; failures++ {
			allowed.Store(failures)
			err := db.Do(Write, keys, change)
			if allowed.Store(math.MaxInt64); err == nil {
				break
			}
			if now, _ := db.LogBytes(); !errors.Is(err, ErrUnreadable) || now != logged || db.resident() != 0 {
				t.Fatalf("%s: got %v, and a change", what, err)
			}
		}
		if noError(t, db.Close()); failures < 2 {
			t.Errorf("%s failed only %d times", what, failures)
		}
	}
}

func TestAFullDiskIsReadAndBackedUpUntilThereIsSpace(t *testing.T) {
	disk := simdisk.New()
	var want map[KeyName]KeyInfo
	db := hybridWith(t, Options{FS: disk}, func(db testDB) { db.fillMixed(1, Never) })
	want = db.contents()
	noError(t, db.Close())
	disk.Squeeze(true)
	db = openWith(t, Options{FS: disk, Dir: dataDir, Storage: Hybrid, CacheBytes: noCache})
	round := 0
	got, err := describePages(db.export(ExportOptions{}, func() {
		if round++; round == 2 {
			disk.Squeeze(false)
			db.lookAtDisk()
		}
		for i := 0; i < 3 && round >= 2; i++ {
			db.fillMixed(round, Never)
			db.everything(func(tx *Tx) { tx.Flush(7 * (i % 2)) })
			noError(t, db.Checkpoint())
		}
	}))
	if err != nil || !maps.Equal(got, want) || round < 4 {
		t.Errorf("in %d rounds, got %d of %d keys, or other values: %v", round, len(got), len(want), err)
	}
}

func TestImportOfAHugeValueHoldsLittleAndAppearsWhole(t *testing.T) {
	const cache = 4 << 20
	source, fs := openWith(t, Options{}), vfs.NewMem()
	source.addMembers("set", numbered(string(noise(30)), 100_000))
	source.everything(func(tx *Tx) { tx.Expire([]byte("set"), endOfTime/2) })
	pages, want := source.exportAll(), source.contents()
	db := openWith(t, Options{FS: fs, Dir: dataDir, Storage: Hybrid, CacheBytes: cache})
	db.addMembers("set", numbered("old", 5))
	old, s := db.contents(), db.NewSession()
	for _, last := range []int{len(pages) / 2, len(pages)} {
		noError(t, s.StartImport(ImportOptions{Mode: Replace}))
		for _, page := range pages[:last] {
			if !maps.Equal(db.contents(), old) {
				t.Fatal("a part of the value shows")
			}
			_, err := s.ImportPage(page)
			if noError(t, errors.Join(err, s.Wait())); db.StorageStatus().ChangedBytes > cache {
				t.Fatalf("it holds %d bytes", db.StorageStatus().ChangedBytes)
			}
		}
		if s.EndTransfers(); db.counters.census(backstage).Keys != 0 || db.CheckpointStatus().Written == 0 {
			t.Fatal("a part of the value is left, or none was stored on the way")
		}
	}
	if report, err := db.importPages(ImportOptions{}, pages); report.Identical != 1 || err != nil || !maps.Equal(db.contents(), want) {
		t.Errorf("got %+v, %v and %v", report, err, db.contents())
	}
}
