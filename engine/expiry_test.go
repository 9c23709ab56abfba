package engine

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/filters"
)

func (db testDB) set(key string, deadline Time) {
	db.t.Helper()
	db.write([]byte(key), func(tx *Tx) error { return tx.Set([]byte(key), nil, deadline) })
}

func TestDowntimeCountsTowardsADeadline(t *testing.T) {
	for _, checkpoint := range []bool{false, true} {
		fs, clock := vfs.NewCrashableMem(), newTestClock()
		db := openWith(t, Options{FS: fs, Dir: dataDir, Clock: clock.read})
		db.set("early", clock.now()+10)
		db.set("late", clock.now()+11)
		// Replay must not take this one for dead at its first deadline.
		db.set("put off", clock.now()+1)
		db.write([]byte("put off"), func(tx *Tx) error { return tx.Set([]byte("put off"), nil, clock.now()+11) })
		if checkpoint {
			noError(t, db.Checkpoint())
		}
		fs = fs.CrashClone(vfs.CrashCloneCfg{})
		clock.millis.Add(10)
		if db = openWith(t, Options{FS: fs, Dir: dataDir, Clock: clock.read}); db.Len() != 2 || db.exists("early") {
			t.Errorf("with a checkpoint %v: %d keys", checkpoint, db.Len())
		}
	}
}

// The bubble's time stands still, so no sweep gets to the key first.
func TestAKeyThatWasSeenToExpireStaysGoneWhenTheClockStepsBack(t *testing.T) {
	withEachStorage(t, testAKeyThatWasSeenToExpireStaysGone)
}

func testAKeyThatWasSeenToExpireStaysGone(t *testing.T, storage Storage) {
	key := []byte("key")
	for name, sees := range map[string]func(*Session) (bool, error){
		"a read": func(s *Session) (seen bool, err error) {
			err = s.runOn(Read, key, func(tx *Tx) error { seen = tx.Kind(key) != None; return nil })
			return seen, err
		},
		"a scan": func(s *Session) (seen bool, err error) {
			_, err = s.Scan(0, 10, func([]byte, Kind) { seen = true })
			return seen, err
		},
		"all keys": func(s *Session) (seen bool, err error) {
			err = s.Keys(func([]byte, Kind) { seen = true })
			return seen, err
		},
		"a count": func(s *Session) (seen bool, err error) {
			census, err := s.Census()
			return census[0].Keys > 0, err
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			fs, clock := vfs.NewCrashableMem(), newTestClock()
			db := openWith(t, Options{FS: fs, Dir: dataDir, Clock: clock.read, Storage: storage})
			db.set("key", clock.now()+10)
			noError(t, db.Checkpoint())
			synctest.Wait()
			clock.millis.Add(10)
			s := db.NewSession()
			seen, err := sees(s)
			noError(t, errors.Join(err, s.Wait()))
			clock.millis.Add(-5)
			restarted := openWith(t, Options{FS: fs.CrashClone(vfs.CrashCloneCfg{}), Dir: dataDir, Clock: clock.read})
			if seen || db.exists("key") || restarted.exists("key") {
				t.Errorf("the key outlived %s", name)
			}
		})
	}
}

// A clock that was a day ahead and is put right must not cut new deadlines short.
func TestDeadlinesFollowAClockThatStepsBack(t *testing.T) {
	clock := newTestClock()
	clock.millis.Add(86_400_000)
	db := openWith(t, Options{Clock: clock.read})
	clock.millis.Add(-86_400_000)
	if db.set("key", clock.now()+1000); !db.exists("key") {
		t.Error("the key is gone")
	}
}

func TestSweepDeletesJustTheKeysThatAreDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, clock := rand.New(rand.NewPCG(1, 1)), newTestClock()
		db, keys, start := openWith(t, Options{Clock: clock.read}), numbered("key", 30_000), clock.now()
		deadlines := make([]Time, len(keys))
		db.everything(func(tx *Tx) {
			for range 3 * len(keys) {
				i := random.IntN(len(keys))
				if deadlines[i] = start + Time(random.IntN(10)); deadlines[i] == start {
					deadlines[i] = endOfTime
					noError(t, tx.Set(keys[i], nil, Never))
				} else {
					noError(t, tx.Set(keys[i], nil, deadlines[i]))
				}
			}
		})
		for range 10 {
			clock.millis.Add(1)
			time.Sleep(sweepInterval)
			synctest.Wait()
			if deadlines = slices.DeleteFunc(deadlines, func(d Time) bool { return d <= clock.now() }); db.Len() != len(deadlines) {
				t.Fatalf("%d keys are left, not %d", db.Len(), len(deadlines))
			}
		}
	})
}

func liveMemory() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + filters.MappedBytes())
}

func TestMemoryAndDiskSpaceComeBackWithoutARead(t *testing.T) {
	const size = 8 << 20
	data := noise(size)
	pieces := func(size int) [][]byte { return slices.Collect(slices.Chunk(data, size)) }
	inKeys := func(size int) func(tx *Tx) error {
		return func(tx *Tx) (err error) {
			for _, piece := range pieces(size) {
				err = errors.Join(err, tx.Set(piece[:16], piece, Never))
			}
			return err
		}
	}
	fills := map[string]func(tx *Tx) error{
		"short strings": inKeys(256), "small values": inKeys(maxSmall), "small bodies": inKeys(2 * maxSmall),
		"a set": func(tx *Tx) error { _, err := tx.SetAdd(nil, pieces(256)); return err },
		"a filter": func(tx *Tx) error {
			return errors.Join(tx.BloomReserve(nil, denseBloom), addTo(tx, nil, filters.KindBloom, pieces(32)))
		},
	}
	for name, fill := range fills {
		for _, flush := range []bool{false, true} {
			clock, dir := newTestClock(), t.TempDir()
			db := openWith(t, Options{Dir: dir, Clock: clock.read})
			db.everything(func(tx *Tx) {
				noError(t, fill(tx))
				tx.Keys(func(name []byte, _ Kind) { tx.Expire(name, clock.now()+1) })
			})
			noError(t, db.Checkpoint())
			memory, disk := liveMemory(), diskUse(t, vfs.Default, dir+"/checkpoint")
			if flush {
				db.everything(func(tx *Tx) { tx.Flush(0) })
			}
			clock.millis.Add(1)
			eventually(t, "the keys went: "+name, func() bool { return db.Len() == 0 })
			noError(t, db.Checkpoint())
			eventually(t, "the memory came back: "+name, func() bool { return liveMemory() < memory-size/2 })
			eventually(t, "the disk space came back: "+name, func() bool { return diskUse(t, vfs.Default, dir+"/checkpoint") < disk/20 })
			noError(t, db.Close())
		}
	}
}

var denseBloom = filters.BloomParams{ErrorRate: 1e-9, Capacity: 1_500_000, Expansion: 2}
