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

// tableBytes is a filesystem that counts what is read of the store's tables.
type tableBytes struct {
	vfs.FS
	read *atomic.Int64
}

type countedFile struct {
	vfs.File
	read *atomic.Int64
}

func (fs tableBytes) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, opts...)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	return countedFile{file, fs.read}, nil
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func TestHugeKeysCostOnlyWhatIsAskedOfThem(t *testing.T) {
	const members, little = 200_000, 1 << 20
	fs, text := tableBytes{vfs.NewMem(), new(atomic.Int64)}, noise(8<<20+5)
	set, moved, copied, long := []byte("set"), []byte("moved"), []byte("copied"), []byte("long")
	db := hybridWith(t, Options{FS: fs}, func(db testDB) {
		db.addMembers("set", numbered(string(noise(30)), members))
		db.store("long", text)
		db.add(filters.KindBloom, "", numbered("item", 100))
		db.everything(func(tx *Tx) {
			for i, name := range numbered("key", 50_000) {
				noError(t, tx.Set(name, text[i*100:][:100], endOfTime/2))
			}
		})
		fs.read.Store(0)
	})
	db.requirePresent(filters.KindBloom, "", numbered("item", 100))
	if db.resident() != 0 || db.Len() != 50_003 {
		t.Fatalf("it started with %d of %d keys in memory", db.resident(), db.Len())
	}
	db.everything(func(tx *Tx) {
		added, addErr := tx.SetAdd(set, [][]byte{[]byte("new"), numbered(string(noise(30)), 1)[0]})
		if !added[0] || added[1] {
			t.Errorf("got %v", added)
		}
		_, renameErr := tx.Rename(set, moved, false)
		_, copyErr := tx.Copy(moved, 0, copied, false)
		popErr := tx.SetPop(moved, 2, func([]byte) {})
		length, appendErr := tx.Append(long, []byte("more"))
		fields, err := tx.Fields(copied, Set)
		noError(t, errors.Join(addErr, renameErr, copyErr, popErr, appendErr, err))
		if !tx.Expire(moved, endOfTime/2) || !tx.Delete(moved) || fields.Len() != members+1 || length != len(text)+4 {
			t.Errorf("got %d members and %d bytes", fields.Len(), length)
		}
	})
	if read, held := fs.read.Load(), db.Memory().Noted()-db.StorageStatus().CacheBytes; read > little || held > little {
		t.Errorf("that read %d bytes, and holds %d", read, held)
	}
	want := db.contents()
	noError(t, db.Close())
	if got := openOn(t, fs).contents(); !maps.Equal(got, want) || got[KeyName{0, "copied"}].Length != members+1 {
		t.Error("the keys differ with all in memory")
	}
}

func TestReplayOfOverwritesAndNewMembersReadsNoData(t *testing.T) {
	disk, names := simdisk.New(), numbered("key", 20_000)
	db := hybridWith(t, Options{FS: disk}, func(db testDB) {
		db.addMembers("set", names)
		db.everything(func(tx *Tx) {
			for _, name := range names {
				noError(t, tx.Set(name, noise(200), Never))
			}
		})
	})
	db.addMembers("set", numbered("new", 20_000))
	for _, name := range names[:2000] {
		db.store(string(name), nil)
	}
	restarted := openWith(t, Options{FS: disk.Killed(), Dir: dataDir, Storage: Hybrid})
	if misses := restarted.StorageStatus().CacheMisses; misses > 50 || !maps.Equal(restarted.contents(), db.contents()) {
		t.Errorf("it read %d blocks, or the keys differ", misses)
	}
}

// duringCheckpoints has the next checkpoint call meanwhile twice: after its cut, and after its commit.
func duringCheckpoints(fs vfs.FS, meanwhile *atomic.Pointer[func(committed bool)]) vfs.FS {
	return watched(fs, func(op errorfs.Op) error {
		if fn := meanwhile.Load(); fn != nil && op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, "incoming/0.sst") {
			(*fn)(false)
		} else if fn != nil && op.Kind == errorfs.OpRemoveAll {
			meanwhile.Store(nil)
			(*fn)(true)
		}
		return nil
	})
}

func TestCopiesOfCopiesStayRightAndShallow(t *testing.T) {
	var meanwhile atomic.Pointer[func(bool)]
	live, next, members := []byte("live"), []byte("next"), numbered("member", 1000)
	db := hybridWith(t, Options{FS: duringCheckpoints(vfs.NewMem(), &meanwhile)}, func(db testDB) { db.addMembers("live", members[:500]) })
	count := 500
	step := func(bool) {
		for range 20 {
			db.everything(func(tx *Tx) {
				_, copyErr := tx.Copy(live, 0, next, true)
				_, addErr := tx.SetAdd(next, members[count:][:1])
				_, err := tx.Rename(next, live, true)
				noError(t, errors.Join(copyErr, addErr, err))
				count++
				seen, set := 0, tx.find(live).o.storedFields()
				if tx.fields(tx.find(live)).Each(func(_, _ []byte) { seen++ }); seen != count || len(set.frozen) > 1 || len(set.origins) > 2 {
					t.Fatalf("%d of %d members are in %d layers over %d origins", seen, count, len(set.frozen), len(set.origins))
				}
			})
		}
	}
	for range 5 {
		step(false)
		meanwhile.Store(&step)
		noError(t, db.Checkpoint())
	}
}

func TestACopyLosesAMemberThatItsSourceIsBeingStoredWith(t *testing.T) {
	var meanwhile atomic.Pointer[func(bool)]
	copied, fresh := []byte("copy"), numbered("fresh", 1)
	db := hybridWith(t, Options{FS: duringCheckpoints(vfs.NewMem(), &meanwhile)}, func(db testDB) { db.addMembers("set", numbered("old", 500)) })
	db.addMembers("set", fresh)
	meanwhile.Store(new(func(committed bool) {
		db.everything(func(tx *Tx) {
			_, copyErr := tx.Copy([]byte("set"), 0, copied, false)
			removed, err := tx.RemoveFields(copied, Set, fresh)
			if noError(t, errors.Join(copyErr, err)); removed[0] == committed {
				t.Errorf("once committed is %v, the copy has the member: %v", committed, removed[0])
			}
		})
	}))
	noError(t, db.Checkpoint())
}

func TestABackupThatStartsDuringACheckpointHasWhatThatTook(t *testing.T) {
	var meanwhile atomic.Pointer[func(bool)]
	db := hybridWith(t, Options{FS: duringCheckpoints(vfs.NewMem(), &meanwhile)}, func(db testDB) { db.addMembers("set", numbered("old", 500)) })
	db.addMembers("set", numbered("before the cut", 5))
	s := db.NewSession()
	meanwhile.Store(new(func(committed bool) {
		if !committed {
			db.addMembers("set", numbered("after it", 5))
			noError(t, startExport(s, ExportOptions{}))
		}
	}))
	noError(t, db.Checkpoint())
	var pages [][]byte
	for len(pages) == 0 || pages[len(pages)-1] != nil {
		page, err := s.ExportPage(nil)
		pages = append(pages, page)
		noError(t, err)
	}
	if got, err := describePages(pages); err != nil || !maps.Equal(got, db.contents()) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPopsStepOverLittleThatIsDeleted(t *testing.T) {
	const members = 20_000
	key, popped := []byte("set"), map[string]bool{}
	db := hybridWith(t, Options{FS: vfs.NewMem()}, func(db testDB) { db.addMembers("set", numbered("old", members)) })
	db.everything(func(tx *Tx) {
		pop := func() { noError(t, tx.SetPop(key, 1, func(member []byte) { popped[string(member)] = true })) }
		for range members - 10 {
			pop()
		}
		for _, member := range numbered("new", 1000) {
			_, err := tx.SetAdd(key, [][]byte{member, member})
			noError(t, err)
			pop()
		}
		if changes := tx.find(key).o.storedFields().changes.Len(); len(popped) != members+990 || changes > members+10 {
			t.Errorf("%d members were popped, which left %d changes", len(popped), changes)
		}
	})
	// A walk for each pop would take some millions.
	if status := db.StorageStatus(); status.CacheHits+status.CacheMisses > 5*members {
		t.Errorf("that took %+v", status)
	}
}

func TestCopiesNeedRoomOnTheDisk(t *testing.T) {
	withEachStorage(t, func(t *testing.T, storage Storage) {
		disk := simdisk.New()
		db := openWith(t, Options{FS: disk, Dir: dataDir, Storage: storage, MinFreeDisk: 1 << 20, CheckpointWALBytes: 32 << 20})
		db.everything(func(tx *Tx) {
			_, err := tx.HashSet(nil, [][]byte{nil, noise(4 << 20)})
			noError(t, err)
		})
		noError(t, db.Checkpoint())
		usage, _ := disk.GetDiskUsage("") // It never fails.
		disk.SetCapacity(int64(usage.UsedBytes) + 7<<20)
		db.everything(func(tx *Tx) {
			_, first := tx.Copy(nil, 1, nil, false)
			_, second := tx.Copy(nil, 2, nil, false)
			noError(t, first)
			requireError(t, second, ErrDiskFull)
		})
	})
}

func TestChangesStayWithinTheirBudget(t *testing.T) {
	const cache = 2 << 20
	db := openWith(t, Options{FS: vfs.NewMem(), Dir: dataDir, Storage: Hybrid, CacheBytes: cache})
	names, value := numbered("key", 20_000), noise(200)
	for what, change := range []func(tx *Tx, name []byte) error{
		func(tx *Tx, name []byte) error { return tx.Set(name, value, Never) },
		func(tx *Tx, name []byte) error { _, err := tx.HashSet(nil, [][]byte{name, value}); return err },
		func(tx *Tx, _ []byte) error { _, err := tx.Append([]byte("long"), value); return err },
		func(tx *Tx, name []byte) error { tx.Expire(name, endOfTime/2); return nil },
		func(tx *Tx, name []byte) error { tx.Delete(name); return nil },
	} {
		before := db.CheckpointStatus().Written
		for _, name := range names {
			noError(t, db.Do(Write, [][]byte{name, nil, []byte("long")}, func(tx *Tx) error { return change(tx, name) }))
			if held := db.Memory().Noted() - db.StorageStatus().CacheBytes; held > cache {
				t.Fatalf("change %d: memory holds %d bytes", what, held)
			}
		}
		if db.CheckpointStatus().Written < before+2 {
			t.Errorf("change %d brought no checkpoints", what)
		}
	}
	if noError(t, db.Checkpoint()); db.resident() != 0 || db.StorageStatus().ChangedBytes != 0 || db.Len() != 2 {
		t.Errorf("%d of %d keys stayed in memory", db.resident(), db.Len())
	}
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
