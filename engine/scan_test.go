package engine

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// scanned is keys, or the members of one set.
type scanned struct {
	add, remove func(tx *Tx, name []byte)
	page        func(s *Session, cursor uint64, count int, visit func([]byte)) (uint64, error)
}

func scannedThings(t *testing.T) map[string]scanned {
	key := []byte("set")
	return map[string]scanned{
		"keys": {
			func(tx *Tx, name []byte) { noError(t, tx.Set(name, nil, Never)) },
			func(tx *Tx, name []byte) { tx.Delete(name) },
			func(s *Session, cursor uint64, count int, visit func([]byte)) (uint64, error) {
				return s.Scan(cursor, count, func(name []byte, _ Kind) { visit(name) })
			},
		},
		"members": {
			func(tx *Tx, name []byte) { _, err := tx.SetAdd(key, [][]byte{name}); noError(t, err) },
			func(tx *Tx, name []byte) { _, err := tx.RemoveFields(key, Set, [][]byte{name}); noError(t, err) },
			func(s *Session, cursor uint64, count int, visit func([]byte)) (next uint64, err error) {
				err = s.runOn(Read, key, func(tx *Tx) error {
					members, err := tx.Fields(key, Set)
					next = members.Scan(cursor, count, func(name, _ []byte) { visit(name) })
					return err
				})
				return next, err
			},
		},
	}
}

func TestScanVisitsEverythingOnceThroughGrowthShrinkingAndACrash(t *testing.T) {
	withEachStorage(t, testScanVisitsEverythingOnce)
}

func testScanVisitsEverythingOnce(t *testing.T, storage Storage) {
	const count = 7
	for what, thing := range scannedThings(t) {
		fs := vfs.NewCrashableMem()
		opts := Options{FS: fs, Dir: dataDir, Storage: storage}
		db, lasting, passing, seen := openWith(t, opts), numbered("lasting", 2000), numbered("passing", 40_000), map[string]int{}
		apply := func(change func(*Tx, []byte), names [][]byte) {
			db.everything(func(tx *Tx) {
				for _, name := range names {
					change(tx, name)
				}
			})
		}
		apply(thing.add, lasting)
		for cursor, pages := uint64(0), 0; pages == 0 || cursor != 0; pages++ {
			switch pages {
			case 50:
				apply(thing.add, passing)
			case 20, 300, 520, 600:
				noError(t, db.Checkpoint())
			case 40, 400, 620:
				apply(thing.remove, lasting[:500])
				apply(thing.add, lasting[:1000])
			case 500:
				apply(thing.remove, passing)
			case 550:
				opts.FS = fs.CrashClone(vfs.CrashCloneCfg{})
				db = openWith(t, opts)
			}
			visited := 0
			var err error
			cursor, err = thing.page(db.NewSession(), cursor, count, func(name []byte) { seen[string(name)]++; visited++ })
			if noError(t, err); visited > count || cursor != 0 && visited < count || cursor >= 1<<53 {
				t.Fatalf("a page of %d %s, and the cursor %d", visited, what, cursor)
			}
		}
		for _, name := range lasting {
			if seen[string(name)] != 1 {
				t.Fatalf("%s came %d times among the %s", name, seen[string(name)], what)
			}
		}
	}
}

func TestRandomChoicesReachEverything(t *testing.T) {
	s, names := openWith(t, Options{}).NewSession(), numbered("name", 2*maxPacked)
	noError(t, s.RunAll(Write, func(tx *Tx) error {
		for _, size := range []int{10, len(names)} {
			keys, members := map[string]bool{}, map[string]bool{}
			for _, name := range names[:size] {
				noError(t, tx.Set(name, nil, Never))
			}
			for range 60 * size {
				name, _, keyErr := s.RandomKey()
				keys[string(name)] = true
				_, err := tx.SetAdd(nil, names[:size])
				noError(t, errors.Join(keyErr, err, tx.SetPop(nil, 1, func(member []byte) { members[string(member)] = true })))
			}
			if delete(keys, ""); len(keys) != size || !maps.Equal(keys, members) {
				t.Errorf("%d keys and %d members of %d were drawn", len(keys), len(members), size)
			}
		}
		return nil
	}))
}

// The bubble's time stands still, so no sweep gets to the keys first.
func TestRandomKeyFindsTheOneThatHasNotExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := newTestClock()
		db := openWith(t, Options{Clock: clock.read})
		db.everything(func(tx *Tx) {
			for _, name := range numbered("brief", 30_000) {
				noError(t, tx.Set(name, nil, clock.now()+1))
			}
		})
		db.set("lasting", Never)
		synctest.Wait()
		clock.millis.Add(1)
		if name, found, err := db.NewSession().RandomKey(); string(name) != "lasting" || !found || err != nil {
			t.Errorf("got %s, %v and %v", name, found, err)
		}
	})
}

// The first scan marks the key's shard as empty, and the second passes over it.
func TestScanThatSkipsAShardWaitsForWhatEmptiedItAndSeesItFilledAgain(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db, key := openOn(t, fs), keyFor(bloom, "")
	for shardIndex(db.seed.hash(key)) == 0 { // Every scan visits that one.
		key = append(key, '+')
	}
	count := func(s *Session) (keys int) {
		next, err := s.Scan(0, 10, func([]byte, Kind) { keys++ })
		if noError(t, err); next != 0 {
			t.Errorf("the scan goes on at %d", next)
		}
		return keys
	}
	for range 2 {
		db.write(key, func(tx *Tx) error { return tx.Set(key, nil, Never) })
		before, second := count(db.NewSession()), db.NewSession()
		noError(t, db.NewSession().runOn(Write, key, func(tx *Tx) error { tx.Delete(key); return nil }))
		if before != 1 || count(db.NewSession()) != 0 || db.occupied[0].next(0) != shardCount || count(second) != 0 {
			t.Fatalf("it found %d keys before the delete, or some after it", before)
		}
		if noError(t, second.Wait()); afterPowerLoss(t, fs).Len() != 0 {
			t.Error("the key is back")
		}
	}
}

func TestScanWaitsForATransactionThatHasEmptiedAShardForAMoment(t *testing.T) {
	db, key := openWith(t, Options{}), []byte("key")
	db.write(key, func(tx *Tx) error { return tx.Set(key, nil, Never) })
	db.everything(func(tx *Tx) {
		tx.Delete(key)
		if tx.Keys(func([]byte, Kind) {}); db.occupied[0].next(0) != shardIndex(db.seed.hash(key)) {
			t.Error("a scan would now pass over the shard")
		}
		noError(t, tx.Set(key, nil, Never))
	})
}

func TestKeysShowsAKeyThatKeepsMovingOnce(t *testing.T) {
	db, name := openWith(t, Options{}), func(i int) []byte { return fmt.Append(nil, i) }
	db.write(name(0), func(tx *Tx) error { return tx.Set(name(0), nil, Never) })
	var moving sync.WaitGroup
	var done atomic.Bool
	moving.Go(func() {
		defer done.Store(true)
		for i, s := 0, db.NewSession(); i < 20_000; i++ {
			_ = s.Run(Write, [][]byte{name(i), name(i + 1)}, func(tx *Tx) error {
				_, err := tx.Rename(name(i), name(i+1), true)
				return err
			})
		}
	})
	for s, keys := db.NewSession(), 1; !done.Load() && keys == 1; {
		keys = 0
		if err := s.Keys(func([]byte, Kind) { keys++ }); keys != 1 || err != nil {
			t.Errorf("got %d keys, and %v", keys, err)
		}
	}
	moving.Wait()
}

func TestKeysWaitsForWhatEmptiedAShardThatItSkips(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db, key := openOn(t, fs), keyFor(bloom, "")
	for shardIndex(db.seed.hash(key)) == 0 { // It always locks that one.
		key = append(key, '+')
	}
	db.write(key, func(tx *Tx) error { return tx.Set(key, nil, Never) })
	noError(t, db.NewSession().runOn(Write, key, func(tx *Tx) error { tx.Delete(key); return nil }))
	first, second := db.NewSession(), db.NewSession()
	for _, s := range []*Session{first, second} {
		noError(t, s.Keys(func([]byte, Kind) { t.Error("it is still there") }))
	}
	if noError(t, second.Wait()); afterPowerLoss(t, fs).Len() != 0 {
		t.Error("the key is back")
	}
}
