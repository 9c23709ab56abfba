package engine

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

func (db testDB) trySet(key string, value []byte, deadline Time) error {
	return db.Do(Write, [][]byte{[]byte(key)}, func(tx *Tx) error { return tx.Set([]byte(key), value, deadline) })
}

func (db testDB) tryDelete(key string) error {
	return db.Do(Write, [][]byte{[]byte(key)}, func(tx *Tx) error { tx.Delete([]byte(key)); return nil })
}

func TestGaugeHasTheWeightOfTheKeysAndNothingElse(t *testing.T) {
	left := freshRemains()
	for seed := range uint64(10) {
		l := &life{from: left, seed: seed, workers: 3, units: 100, opts: Options{CheckpointWALBytes: 64 << 10}}
		l.finally = func() error {
			return l.engine.NewSession().RunAll(Write, func(tx *Tx) error {
				var weight int64
				for _, db := range simDatabases {
					tx.db = db
					tx.Keys(func(name []byte, _ Kind) {
						weight += int64(tx.find(name).o.weight()+weightUnit-1) / weightUnit * weightUnit
					})
				}
				if noted := tx.engine.memory.Noted(); noted != weight {
					return fmt.Errorf("the keys weigh %d bytes, and the gauge has %d", weight, noted)
				}
				return nil
			})
		}
		var err error
		left, err = l.live()
		noError(t, err)
	}
}

func TestBelowTheFloorOnlyWritesThatAddDataAreRefused(t *testing.T) {
	disk := simdisk.New()
	disk.SetCapacity(64 << 20)
	db := openWith(t, Options{FS: disk, Dir: dataDir})
	key, items := []byte("key"), numbered("item", 10)
	writes := map[string]func(tx *Tx) error{
		"set":    func(tx *Tx) error { return tx.Set(key, nil, Never) },
		"append": func(tx *Tx) error { _, err := tx.Append(key, key); return err },
		"hash":   func(tx *Tx) error { _, err := tx.HashSet(key, items); return err },
		"member": func(tx *Tx) error { _, err := tx.SetAdd(key, items); return err },
		"Bloom":  func(tx *Tx) error { return addTo(tx, key, filters.KindBloom, items) },
		"Cuckoo": func(tx *Tx) error { return addTo(tx, key, filters.KindCuckoo, items) },
		"copy":   func(tx *Tx) error { _, err := tx.Copy(keyFor(filters.KindBloom, ""), 0, key, true); return err },
		"merge":  func(tx *Tx) error { return tx.BloomMerge(key, [][]byte{keyFor(filters.KindBloom, "")}) },
	}
	for _, kind := range kinds {
		db.add(kind, "", items)
	}
	pages := db.exportAll()
	disk.SetCapacity(8 << 20)
	eventually(t, "the disk was seen to be low", db.DiskIsLow)
	for name, write := range writes {
		if err := db.NewSession().RunAll(Write, write); !errors.Is(err, ErrDiskFull) || db.exists("key") {
			t.Errorf("%s: got %v, or memory changed", name, err)
		}
	}
	_, err := db.importPages(ImportOptions{DB: new(1)}, pages)
	requireError(t, err, ErrDiskFull)

	db.requirePresent(filters.KindBloom, "", items)
	db.thin("", items)
	db.remove(filters.KindBloom, "")
	noError(t, db.Checkpoint())
	db.exportAll()
	disk.SetCapacity(64 << 20)
	eventually(t, "writes resumed", func() bool { return db.trySet("key", nil, Never) == nil })
}

func TestOwnDataFillsTheDiskAndDeletingSomeMakesRoom(t *testing.T) {
	for _, size := range []int{2 << 10, 200 << 10} {
		disk := simdisk.New()
		disk.SetCapacity(16 << 20)
		db := openWith(t, Options{FS: disk, Dir: dataDir})
		data, keys := noise(16<<20), 0
		for refusals := 0; refusals < 3; {
			if err := db.trySet(fmt.Sprint(keys), data[keys*size:][:size], Never); err == nil {
				keys++
			} else {
				requireError(t, err, ErrDiskFull)
				_ = db.Checkpoint() // It may find no space.
				db.lookAtDisk()
				refusals++
			}
		}
		if keys*size < 8<<20 {
			t.Errorf("only %d KiB fitted", keys*size>>10)
		}
		for i := 0; i < keys; i += 4 {
			noError(t, db.tryDelete(fmt.Sprint(i)))
		}
		eventually(t, "writes resumed", func() bool { return db.trySet("more", data[:size], Never) == nil })
	}
}

func TestWithNoSpaceAtAllReadsGoOnAndExpiredKeysAreHidden(t *testing.T) {
	disk, clock := simdisk.New(), newTestClock()
	db := openWith(t, Options{FS: disk, Dir: dataDir, Clock: clock.read, CheckpointWALBytes: 64 << 10})
	long := strings.Repeat("k", 100)
	noError(t, db.trySet(long, nil, clock.now()+1))
	for i := range 1000 {
		noError(t, db.trySet(fmt.Sprint(i), nil, Never))
	}
	noError(t, db.Checkpoint())
	disk.Squeeze(true)
	var err error
	for i := 0; err == nil; i++ {
		err = db.Do(Write, [][]byte{[]byte("0")}, func(tx *Tx) error { tx.Expire([]byte("0"), math.MaxInt32+Time(i)); return nil })
	}
	requireError(t, err, ErrDiskFull)
	clock.millis.Add(1)
	for _, db := range []testDB{db, openWith(t, Options{FS: disk.Killed(), Dir: dataDir, Clock: clock.read, CheckpointWALBytes: 64 << 10})} {
		s, scanned := db.NewSession(), 0
		_, err = s.Scan(0, math.MaxInt, func([]byte, Kind) { scanned++ })
		if _, countErr := s.Census(); errors.Join(err, countErr, s.Wait()) != nil || scanned != 1000 || db.exists(long) || !db.exists("1") {
			t.Errorf("got %v, %v and %d keys", err, countErr, scanned)
		}
	}
	disk.Squeeze(false)
	eventually(t, "the key was swept", func() bool { return db.Len() == 1000 })
	noError(t, db.tryDelete("1"))
}

func TestTransactionOverAllKeysLogsNoMoreExpiriesThanFit(t *testing.T) {
	disk, clock := simdisk.New(), newTestClock()
	db := openWith(t, Options{FS: disk, Dir: dataDir, Clock: clock.read, CheckpointWALBytes: 64 << 10})
	for i := range 500 {
		noError(t, db.trySet(fmt.Sprint(i, strings.Repeat("k", 500)), nil, clock.now()+1))
	}
	noError(t, db.Checkpoint())
	disk.Squeeze(true)
	s := db.NewSession()
	noError(t, errors.Join(s.RunAll(Write, func(tx *Tx) error {
		clock.millis.Add(1)
		tx.Keys(func([]byte, Kind) {})
		_, countErr := s.Census()
		_, found, err := s.RandomKey()
		if found {
			t.Error("an expired key was found")
		}
		return errors.Join(countErr, err)
	}), s.Wait()))
}

func TestLargeWriteThatWasRefusedAboveTheFloorFitsAfterAFlush(t *testing.T) {
	disk := simdisk.New()
	disk.SetCapacity(32 << 20)
	db, value := openWith(t, Options{FS: disk, Dir: dataDir}), noise(8<<20)
	for i := 0; db.trySet(fmt.Sprint(i), value, Never) == nil; i++ {
		noError(t, db.Checkpoint())
	}
	if db.DiskIsLow() {
		t.Fatal("the disk should be above its floor")
	}
	db.everything(func(tx *Tx) { tx.Flush(0) })
	eventually(t, "the write fitted", func() bool { return db.trySet("key", value, Never) == nil })
}

func TestStartWithNoInodesLeftServesReads(t *testing.T) {
	start := usedRemains(t)
	l := faultyLife(start, 0, Strict)
	existing := files(t, l.from.disk, dataDir)
	l.meddle = func(op simdisk.Op) error {
		if _, exists := existing[op.Path]; op.Kind == simdisk.Create && !exists && strings.Count(op.Path, "/") > 3 && !strings.Contains(op.Path, "/wal/0") {
			return syscall.ENOSPC
		}
		return nil
	}
	l.tolerate = func(err error) bool {
		return errors.Is(err, ErrDiskFull) || wal.NoSpace(err) && strings.HasPrefix(err.Error(), "checkpoint failed")
	}
	left, err := l.live()
	noError(t, err)
	requireRecovery(t, left, 0)
}

func TestCheckpointsGoOnWhileSpaceIsReclaimed(t *testing.T) {
	disk := simdisk.New()
	db, data := openWith(t, Options{FS: disk, Dir: dataDir, MinFreeDisk: 1 << 20}), noise(20<<20)
	for i := range 200 {
		noError(t, db.trySet(fmt.Sprint(i), data[i*100<<10:][:100<<10], Never))
	}
	noError(t, db.Checkpoint())
	for i := range 200 {
		if i%4 != 0 {
			noError(t, db.tryDelete(fmt.Sprint(i)))
		}
	}
	db.checkpointing.Lock() // The steps that follow a checkpoint's first have to wait.
	noError(t, db.checkpoint())
	more := db.disk.store.Reclaim(store.Usual)
	db.checkpointing.Unlock()
	if !more {
		t.Error("one checkpoint rewrote everything")
	}
	eventually(t, "the space came back", func() bool { return diskUse(t, disk, dataDir+"/checkpoint") < 6<<20 })
}

// stalledDisk holds the operations that it is told to, until it is released.
func stalledDisk(stalls func(simdisk.Op) bool) (disk *simdisk.Disk, stalled *atomic.Bool, release func()) {
	disk, stalled = simdisk.New(), new(atomic.Bool)
	released := make(chan struct{})
	disk.Before = func(op simdisk.Op) error {
		if stalled.Load() && stalls(op) {
			<-released
		}
		return nil
	}
	return disk, stalled, func() { close(released) }
}

func TestWritersAreHeldWhenTheDiskCannotKeepUp(t *testing.T) {
	const size, threshold = 256 << 10, 1 << 20
	for name, c := range map[string]struct {
		place string
		waits bool
		most  int64
	}{
		"the log":     {"/wal/", false, maxBacklog + size},
		"checkpoints": {"/incoming/", true, minLeeway + 8*threshold},
	} {
		synctest.Test(t, func(t *testing.T) {
			disk, stalled, release := stalledDisk(func(op simdisk.Op) bool { return op.Kind == simdisk.Sync && strings.Contains(op.Path, c.place) })
			db := openWith(t, Options{FS: disk, Dir: dataDir, CheckpointWALBytes: threshold})
			stalled.Store(true)
			var written atomic.Int64
			var writing sync.WaitGroup
			writing.Go(func() {
				for s := db.NewSession(); written.Load() < 2*c.most; written.Add(size) {
					err := s.runOn(Write, nil, func(tx *Tx) error { return tx.Set(nil, make([]byte, size), Never) })
					if c.waits {
						err = errors.Join(err, s.Wait())
					}
					noError(t, err)
				}
			})
			time.Sleep(time.Minute)
			if written.Load() > c.most {
				t.Errorf("with %s stalled, %d KiB were written", name, written.Load()>>10)
			}
			release()
			writing.Wait()
		})
	}
}
