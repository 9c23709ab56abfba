package engine

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/wal"
)

// Random changes are checkpointed now and then, and the engine restarts from
// whatever mix of checkpoint and log that leaves.
func TestRestartGivesTheSameFilters(t *testing.T) {
	rng, fs := rand.New(rand.NewPCG(1, 1)), vfs.NewCrashableMem()
	db, suffixes := openOn(t, fs), []string{"a", "b", "c"}
	inCuckoo := map[string][][]byte{}
	for step := range 300 {
		kind, suffix := kinds[rng.IntN(2)], suffixes[rng.IntN(3)]
		switch held := inCuckoo[suffix]; rng.IntN(10) {
		case 0:
			if db.remove(kind, suffix); kind == filters.KindCuckoo {
				delete(inCuckoo, suffix)
			}
		case 1, 2:
			noError(t, db.Checkpoint())
		case 3:
			if len(held) > 0 {
				db.thin(suffix, held[len(held)/10:])
				inCuckoo[suffix] = held[:len(held)/10]
			}
		case 4:
			fs = fs.CrashClone(vfs.CrashCloneCfg{})
			restarted := openOn(t, fs)
			restarted.requireSame(db, suffixes...)
			db = restarted
		default:
			items := numbered(fmt.Sprint(step%20), rng.IntN(5000))
			if db.add(kind, suffix, items); kind == filters.KindCuckoo {
				inCuckoo[suffix] = append(held, items...)
			}
		}
	}
	for suffix, items := range inCuckoo {
		db.requirePresent(filters.KindCuckoo, suffix, items)
	}
}

// Writers change two keys in each unit while checkpoints run, and power fails
// at random file operations, with half of the unsynced blocks kept.
func TestPowerLossKeepsWholeAcknowledgedUnits(t *testing.T) {
	const writers, units, perUnit = 3, 60, 200
	type crash struct {
		fs           *vfs.MemFS
		acknowledged [writers]int
	}
	for name, durability := range map[string]Durability{"strict": Strict, "everysec": EverySec} {
		t.Run(name, func(t *testing.T) {
			fs, rng := vfs.NewCrashableMem(), rand.New(rand.NewPCG(2, 2))
			var mu sync.Mutex
			var now crash
			var crashes []crash
			db := openWith(t, Options{Dir: dataDir, Durability: durability, CheckpointWALBytes: 32 << 10, FS: watched(fs, func(errorfs.Op) error {
				mu.Lock()
				defer mu.Unlock()
				if rng.IntN(8) == 0 {
					now.fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rng})
					crashes = append(crashes, now)
				}
				return nil
			})})
			items := numbered("item", units*perUnit)
			var running sync.WaitGroup
			for w := range writers {
				running.Go(func() {
					keys := [][]byte{keyFor(filters.KindCuckoo, fmt.Sprint(w)), keyFor(filters.KindCuckoo, fmt.Sprint(w, "twin"))}
					for unit := range slices.Chunk(items, perUnit) {
						err := db.Do(Write, keys, func(tx *Tx) error {
							return errors.Join(addTo(tx, keys[0], filters.KindCuckoo, unit), addTo(tx, keys[1], filters.KindCuckoo, unit))
						})
						if err != nil {
							t.Error(err)
						}
						mu.Lock()
						now.acknowledged[w] += perUnit
						mu.Unlock()
					}
				})
			}
			running.Wait()
			noError(t, db.Close())

			for _, c := range crashes {
				db := openOn(t, c.fs)
				for w, acknowledged := range c.acknowledged {
					held, twin := db.cuckooItems(fmt.Sprint(w)), db.cuckooItems(fmt.Sprint(w, "twin"))
					if held != twin || held%perUnit != 0 || durability == Strict && held < acknowledged {
						t.Fatalf("%d items were acknowledged, and the keys hold %d and %d", acknowledged, held, twin)
					}
					db.requirePresent(filters.KindCuckoo, fmt.Sprint(w), items[:held])
				}
				db.add(filters.KindBloom, "", items[:1])
				afterPowerLoss(t, c.fs).requirePresent(filters.KindBloom, "", items[:1])
				noError(t, db.Close())
			}
		})
	}
}

func (db testDB) cuckooItems(suffix string) (n int) {
	key := keyFor(filters.KindCuckoo, suffix)
	db.write(key, func(tx *Tx) error {
		info, _ := tx.CuckooInfo(key) // A missing key holds nothing.
		n = int(info.Items)
		return nil
	})
	return n
}

func TestNoResultShowsWhatACrashCouldTakeBack(t *testing.T) {
	key, items := keyFor(filters.KindBloom, ""), numbered("item", 2)
	add := func(tx *Tx) error { return addTo(tx, key, filters.KindBloom, items) }
	lookUp := func(tx *Tx) error {
		_, err := tx.MayContain(key, filters.KindBloom, items)
		return err
	}
	remove := func(tx *Tx) error {
		tx.Delete(key)
		return nil
	}
	for name, c := range map[string]struct {
		unacknowledged, observer func(*Tx) error
		access                   Access
	}{
		"read":                {add, lookUp, Read},
		"write of no effect":  {add, add, Write},
		"miss after a delete": {remove, lookUp, Read},
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewCrashableMem()
			db := openOn(t, fs)
			db.reserveBloom("", 100)
			noError(t, db.NewSession().runOn(Write, key, c.unacknowledged))
			noError(t, db.Do(c.access, [][]byte{key}, c.observer))
			afterPowerLoss(t, fs).requireSame(db, "")
		})
	}
}

func TestItemsNeverReachTheDisk(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := openOn(t, fs)
	for _, kind := range kinds {
		db.add(kind, "", numbered("confidential", 10))
	}
	var all []byte
	for _, data := range files(t, fs, dataDir) {
		all = append(all, data...)
	}
	if !bytes.Contains(all, keyFor(filters.KindCuckoo, "")) || bytes.Contains(all, []byte("confidential")) {
		t.Error("the log should hold the key, and no item")
	}
}

func TestLoweringTheLimitNeverBlocksRecovery(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := openOn(t, fs)
	db.add(filters.KindBloom, "", numbered("item", 20_000))
	noError(t, db.Checkpoint())
	db.add(filters.KindCuckoo, "", numbered("item", 20_000))
	lowered := openWith(t, Options{FS: fs.CrashClone(vfs.CrashCloneCfg{}), Dir: dataDir, MaxFilterBytes: 4096})
	lowered.requireSame(db, "")
}

func TestFailedLogWriteIsNeverAcknowledged(t *testing.T) {
	var broken atomic.Bool
	db := openOn(t, watched(vfs.NewMem(), func(op errorfs.Op) error {
		if broken.Load() && op.Kind == errorfs.OpFileSyncData {
			return errorfs.ErrInjected
		}
		return nil
	}))
	broken.Store(true)
	key := keyFor(filters.KindBloom, "")
	err := db.Do(Write, [][]byte{key}, func(tx *Tx) error { return addTo(tx, key, filters.KindBloom, numbered("item", 1)) })
	requireError(t, err, errorfs.ErrInjected)
	requireError(t, <-db.Failed(), errorfs.ErrInjected)
	broken.Store(false)
	requireError(t, db.Do(Read, [][]byte{key}, func(*Tx) error { return nil }), errorfs.ErrInjected)
	requireError(t, db.Close(), errorfs.ErrInjected)
}

func TestDirectoryWithALostPartRefusesToOpen(t *testing.T) {
	whole := vfs.NewCrashableMem()
	db := openOn(t, whole)
	db.add(filters.KindBloom, "", numbered("item", 10))
	noError(t, errors.Join(db.Close(), wal.SyncDir(whole, dataDir+"/wal")))
	parts := []string{dataDir + "/wal", dataDir + "/checkpoint"}
	for path := range files(t, whole, dataDir) {
		if strings.HasSuffix(path, ".sst") || strings.Contains(path, "/wal/") || strings.Contains(path, "MANIFEST") {
			parts = append(parts, path)
		}
	}
	for _, part := range parts {
		fs := whole.CrashClone(vfs.CrashCloneCfg{})
		noError(t, fs.RemoveAll(part))
		before := diskUse(t, fs, dataDir)
		if _, err := Open(Options{FS: fs, Dir: dataDir}); err == nil || diskUse(t, fs, dataDir) != before {
			t.Errorf("without %s: got %v, or the directory changed", part, err)
		}
	}
}

func TestDamagedCheckpointIsAnErrorThatNamesTheFile(t *testing.T) {
	fs := vfs.NewMem()
	db := openOn(t, fs)
	db.add(filters.KindBloom, "", numbered("item", 1000))
	noError(t, db.Close())
	for path, data := range files(t, fs, dataDir) {
		if !strings.HasSuffix(path, ".sst") {
			continue
		}
		file, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
		noError(t, err)
		_, err = file.WriteAt([]byte{^data[10]}, 10)
		noError(t, err)
		if _, err := Open(Options{FS: fs, Dir: dataDir}); err == nil || !strings.Contains(err.Error(), fs.PathBase(path)) {
			t.Errorf("%s: got %v", path, err)
		}
		_, err = file.WriteAt(data, 0)
		noError(t, errors.Join(err, file.Close()))
	}
	openOn(t, fs).requirePresent(filters.KindBloom, "", numbered("item", 1000))
}

func TestDirectoryThatSomeoneElseJustMadeIsDurable(t *testing.T) {
	fs := vfs.NewCrashableMem()
	noError(t, fs.MkdirAll("/data", 0o700))
	db := openWith(t, Options{FS: fs, Dir: "/data"})
	db.add(filters.KindBloom, "", numbered("item", 1))
	openWith(t, Options{FS: fs.CrashClone(vfs.CrashCloneCfg{}), Dir: "/data"}).requireSame(db, "")
}

func TestDirectoryHasOneOwner(t *testing.T) {
	fs := vfs.NewMem()
	_, err := Open(Options{FS: fs, Dir: dataDir, MustExist: true})
	requireError(t, err, ErrNoData)
	db := openOn(t, fs)
	_, err = Open(Options{FS: fs, Dir: dataDir})
	requireError(t, err, ErrLocked)
	noError(t, db.Close())
	requireError(t, db.Do(Read, [][]byte{nil}, nil), ErrClosed)
	openWith(t, Options{FS: fs, Dir: dataDir, MustExist: true})
}
