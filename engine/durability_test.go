package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/filters"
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
