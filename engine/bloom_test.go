package engine

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/filters"
)

func (db testDB) merge(dest string, sources ...string) error {
	keys := [][]byte{keyFor(bloom, dest)}
	for _, source := range sources {
		keys = append(keys, keyFor(bloom, source))
	}
	return db.Do(Write, keys, func(tx *Tx) error { return tx.BloomMerge(keys[0], keys[1:]) })
}

func (db testDB) addWith(p filters.BloomParams, suffix string, items [][]byte) {
	db.t.Helper()
	key := keyFor(bloom, suffix)
	db.write(key, func(tx *Tx) error {
		_, err := tx.BloomAdd(key, items, &p)
		return errors.Join(err, tx.Refusal())
	})
}

func TestMergeOfManyPagesSurvivesCrashesAndCheckpoints(t *testing.T) {
	fs, items := vfs.NewCrashableMem(), numbered("item", 2000)
	db, p := openOn(t, fs), filters.BloomParams{ErrorRate: 0.01, Capacity: 200_000, Expansion: 2, Seed: new(uint64(1))}
	db.addWith(p, "dest", items[:1000])
	db.addWith(p, "source", items[1000:])
	noError(t, errors.Join(db.Checkpoint(), db.merge("dest", "source"), db.merge("new", "dest")))
	afterPowerLoss(t, fs).requireSame(db, "dest", "new")
	noError(t, db.Checkpoint())
	restarted := afterPowerLoss(t, fs)
	restarted.requirePresent(bloom, "dest", items)
	restarted.requirePresent(bloom, "new", items)
}

func TestMergeOverALoweredLimitMakesNoKey(t *testing.T) {
	fs := vfs.NewCrashableMem()
	openOn(t, fs).add(bloom, "source", numbered("item", 10_000))
	db := openWith(t, Options{FS: fs.CrashClone(vfs.CrashCloneCfg{}), Dir: dataDir, MaxFilterBytes: 4096})
	if err := db.merge("new", "source"); !errors.As(err, new(*filters.SizeError)) || db.Len() != 1 {
		t.Errorf("got %v, and %d keys", err, db.Len())
	}
}

func TestClockThatStepsBackAfterARestartChangesNothing(t *testing.T) {
	fs, clock, hour := vfs.NewCrashableMem(), newTestClock(), time.Hour.Milliseconds()
	open := func(fs vfs.FS) testDB {
		return openWith(t, Options{FS: fs, Dir: dataDir, Clock: clock.read})
	}
	p, items := filters.BloomParams{ErrorRate: 1e-6, Capacity: 100, Window: 60}, numbered("item", 2)
	open(fs).addWith(p, "", items[:1])
	clock.millis.Add(hour)
	db, key := open(fs.CrashClone(vfs.CrashCloneCfg{})), keyFor(bloom, "")
	expect := func(want ...filters.Outcome) {
		t.Helper()
		db.write(key, func(tx *Tx) error {
			got, err := tx.MayContain(key, bloom, items)
			if !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			return err
		})
	}
	clock.millis.Add(-hour)
	expect(filters.No, filters.No)
	db.addWith(p, "", items[1:])
	clock.millis.Add(hour)
	expect(filters.No, filters.Yes)
}

func TestSmallFiltersStayPackedAndWholeUntilTheyGrow(t *testing.T) {
	withEachStorage(t, func(t *testing.T, storage Storage) {
		fs, items := vfs.NewCrashableMem(), numbered("item", 300)
		db, p := openWith(t, Options{FS: fs, Dir: dataDir, Storage: storage}), filters.DefaultBloomParams()
		requireKept := func(packed bool, items [][]byte) {
			t.Helper()
			for range 2 { // From the log, and from a checkpoint.
				for _, db := range []testDB{db, afterPowerLoss(t, fs)} {
					db.requirePresent(bloom, "dest", items)
					db.everything(func(tx *Tx) {
						if o := tx.find(keyFor(bloom, "dest")).o; (o.body == nil) != packed || packed && o.weight() > 368 {
							t.Errorf("with %d items it weighs %d, and has the body %v", len(items), o.weight(), o.body)
						}
					})
				}
				afterPowerLoss(t, fs).requireSame(db, "dest", "source")
				noError(t, db.Checkpoint())
			}
		}
		p.Seed = new(uint64(1))
		db.addWith(p, "dest", items[:20])
		requireKept(true, items[:20])
		db.addWith(p, "source", items[20:40])
		noError(t, db.merge("dest", "source", "dest"))
		requireKept(true, items[:40])
		db.addWith(p, "source", items)
		noError(t, db.merge("dest", "source"))
		requireKept(false, items)
	})
}

func TestPackedFilterCountsRefusalsAndTakesNoMemoryForThem(t *testing.T) {
	fs, key, other := vfs.NewCrashableMem(), keyFor(bloom, ""), keyFor(bloom, "copy")
	db := openOn(t, fs)
	refused := func(db testDB, key []byte) (n uint64) {
		db.write(key, func(tx *Tx) error {
			stats, err := tx.Stats(key, bloom)
			n = stats.Refused
			return err
		})
		return n
	}
	db.addWith(filters.BloomParams{ErrorRate: 1e-9, Capacity: 10}, "", numbered("item", 10))
	before := db.memory.Noted()
	db.write(key, func(tx *Tx) error { _, err := tx.BloomAdd(key, numbered("more", 3), nil); return err })
	if refused(db, key) != 3 || db.memory.Noted() != before {
		t.Errorf("it counts %d refusals, and went from %d bytes to %d", refused(db, key), before, db.memory.Noted())
	}
	db.everything(func(tx *Tx) { _, err := tx.Copy(key, 0, other, false); noError(t, err) })
	if noError(t, db.Checkpoint()); refused(db, other) != 0 || refused(afterPowerLoss(t, fs), key) != 0 {
		t.Error("a copy or a restart has the refusals")
	}
}
