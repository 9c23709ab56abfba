package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/filters"
)

func isCheckpointFile(op errorfs.Op) bool { return strings.Contains(op.Path, "incoming/") }

// eventually waits for background work. The deadline only ends a hang.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// changeEverything leaves changes of every sort for a checkpoint.
func (db testDB) changeEverything(round string) {
	items := numbered(round, 30_000)
	for _, kind := range kinds {
		db.add(kind, "kept", items)
		db.remove(kind, "replaced")
		db.add(kind, "replaced", items[:100])
		db.add(kind, "brief", items[:1])
		db.remove(kind, "brief")
	}
	db.thin("kept", items[100:])
}

var everyKey = []string{"kept", "replaced", "brief"}

// The checkpoint is held up after its cut. Were it to store anything newer,
// replaying the log on top of it would fail or count twice.
func TestWritesGoOnDuringACheckpoint(t *testing.T) {
	fs := vfs.NewCrashableMem()
	var armed atomic.Bool
	held, release := make(chan struct{}), make(chan struct{})
	db := openOn(t, watched(fs, func(op errorfs.Op) error {
		if isCheckpointFile(op) && armed.CompareAndSwap(true, false) {
			close(held)
			<-release
		}
		return nil
	}))
	db.changeEverything("first")
	noError(t, db.Checkpoint())
	db.changeEverything("second")
	armed.Store(true)
	finished := make(chan error)
	go func() { finished <- db.Checkpoint() }()
	<-held
	db.changeEverything("third")
	close(release)
	noError(t, <-finished)
	afterPowerLoss(t, fs).requireSame(db, everyKey...)
	noError(t, db.Checkpoint())
	afterPowerLoss(t, fs).requireSame(db, everyKey...)
}

func TestCheckpointNeverGetsAheadOfTheLog(t *testing.T) {
	fs, key := vfs.NewCrashableMem(), keyFor(filters.KindBloom, "")
	db := openOn(t, fs)
	notWaitedFor := func(tx *Tx) error { return addTo(tx, key, filters.KindBloom, numbered("item", 1)) }
	noError(t, errors.Join(db.NewSession().runOn(Write, key, notWaitedFor), db.Checkpoint()))
	afterPowerLoss(t, fs).requireSame(db, "")
}

func TestFailedCheckpointLeavesItsChangesToTheNext(t *testing.T) {
	fs := vfs.NewCrashableMem()
	var remaining atomic.Int32
	db := openOn(t, watched(fs, func(op errorfs.Op) error {
		if isCheckpointFile(op) && op.Kind != errorfs.OpRemove && remaining.Add(-1) == 0 {
			return errorfs.ErrInjected
		}
		return nil
	}))
	for failAt := range int32(6) {
		db.changeEverything(fmt.Sprint(failAt))
		remaining.Store(failAt + 1)
		requireError(t, db.Checkpoint(), errorfs.ErrInjected)
		afterPowerLoss(t, fs).requireSame(db, everyKey...)
		noError(t, db.Checkpoint())
		afterPowerLoss(t, fs).requireSame(db, everyKey...)
	}
}

func TestCheckpointCostFollowsWhatChanged(t *testing.T) {
	const checkpoints = 12
	fs, dir := vfs.NewMem(), dataDir+"/checkpoint"
	db, items := openOn(t, fs), numbered("item", 400_000)
	for key := range 10 {
		db.reserveBloom(fmt.Sprint(key), int64(len(items)))
		db.add(filters.KindBloom, fmt.Sprint(key), items[checkpoints:])
	}
	noError(t, db.Checkpoint())
	// Pebble's compactions count too, so every file that is ever seen does.
	seen, whole := files(t, fs, dir), diskUse(t, fs, dir)
	for i := range checkpoints {
		db.add(filters.KindBloom, fmt.Sprint(i%10), items[i:i+1])
		noError(t, db.Checkpoint())
		maps.Copy(seen, files(t, fs, dir))
	}
	written := -whole
	for _, data := range seen {
		written += len(data)
	}
	if written < checkpoints*filters.PageSize || written > whole/10 {
		t.Errorf("%d checkpoints of one add each wrote %d bytes", checkpoints, written)
	}

	db.remove(filters.KindBloom, "4")
	noError(t, errors.Join(db.Checkpoint(), db.Close()))
	if left := diskUse(t, fs, dir); left > whole*95/100 {
		t.Errorf("deleting one key of ten left %d of %d bytes", left, whole)
	}
}

func TestCheckpointsBoundTheLog(t *testing.T) {
	const threshold = 64 << 10
	fs := vfs.NewMem()
	db := openWith(t, Options{FS: fs, Dir: dataDir, CheckpointWALBytes: threshold})
	for items := range slices.Chunk(numbered("item", 200_000), 1000) {
		db.add(filters.KindBloom, "", items)
	}
	eventually(t, "the log shrank", func() bool { return diskUse(t, fs, dataDir+"/wal") < 3*threshold })
}

func TestTimerAndCloseCheckpoint(t *testing.T) {
	for name, interval := range map[string]time.Duration{"timer": time.Millisecond, "close": time.Hour} {
		fs := vfs.NewMem()
		db := openWith(t, Options{FS: fs, Dir: dataDir, CheckpointInterval: interval})
		db.add(filters.KindBloom, "", numbered("item", 1))
		if name == "close" {
			noError(t, db.Close())
		}
		eventually(t, "the "+name+" emptied the log", func() bool {
			return slices.Equal(slices.Sorted(maps.Keys(files(t, fs, dataDir+"/wal"))), []string{dataDir + "/wal/000002.log", dataDir + "/wal/spare.tmp"})
		})
	}
}

func TestVolatileEngineCannotCheckpoint(t *testing.T) {
	db := openWith(t, Options{})
	db.changeEverything("first")
	db.requirePresent(filters.KindCuckoo, "kept", numbered("first", 100))
	if err := db.Checkpoint(); !errors.Is(err, ErrVolatile) {
		t.Errorf("got %v", err)
	}
}

func TestSmallChangesToLargeValuesCostLittle(t *testing.T) {
	const size = 4 << 20
	fs, dir := vfs.NewMem(), dataDir+"/checkpoint"
	db, data, hash, text := openOn(t, fs), noise(size), []byte("hash"), []byte("text")
	db.everything(func(tx *Tx) {
		_, err := tx.HashSet(hash, slices.Collect(slices.Chunk(data, 64)))
		noError(t, errors.Join(err, tx.Set(text, data, Never)))
	})
	noError(t, db.Checkpoint())
	before, logged := files(t, fs, dir), db.disk.log.End()
	db.everything(func(tx *Tx) {
		_, setErr := tx.HashSet(hash, numbered("field", 2))
		_, removeErr := tx.RemoveFields(hash, Hash, [][]byte{data[:64]})
		_, appendErr := tx.Append(text, []byte("more"))
		noError(t, errors.Join(setErr, removeErr, appendErr))
		for _, key := range [][]byte{hash, text} {
			tx.Expire(key, endOfTime)
			_, err := tx.Rename(key, key[:1], false)
			noError(t, err)
		}
	})
	noError(t, db.Checkpoint())
	if written := int(db.disk.log.End()-logged) + bytesAdded(before, files(t, fs, dir)); written > size/100 {
		t.Errorf("%d bytes were written", written)
	}
}

// Behind an earlier small checkpoint, and among other writes, Pebble on its own leaves the dead data.
func TestSpaceComesBackWhenMostOfTheDataGoes(t *testing.T) {
	data, hash := noise(8<<20), []byte("hash")
	setKey := func(tx *Tx, name, value []byte) { noError(t, tx.Set(name, value, Never)) }
	setField := func(tx *Tx, name, value []byte) { _, err := tx.HashSet(hash, [][]byte{name, value}); noError(t, err) }
	deleteKey := func(tx *Tx, name, _ []byte) { tx.Delete(name) }
	removeField := func(tx *Tx, name, _ []byte) { _, err := tx.RemoveFields(hash, Hash, [][]byte{name}); noError(t, err) }
	for name, c := range map[string]struct {
		size      int
		set, drop func(tx *Tx, name, value []byte)
	}{
		"deleted values": {maxSmall, setKey, deleteKey}, "deleted bodies": {2 * maxSmall, setKey, deleteKey},
		"emptied values": {maxSmall, setKey, setKey},
		"removed fields": {maxSmall, setField, removeField}, "emptied fields": {maxSmall, setField, setField},
	} {
		fs, dir := vfs.NewMem(), dataDir+"/checkpoint"
		db, values := openOn(t, fs), slices.Collect(slices.Chunk(data, c.size))
		for round, every := range []int{1, 200, 4} {
			db.everything(func(tx *Tx) {
				for i, value := range values {
					if i%every == 0 {
						c.set(tx, value[:16], value)
					} else if round == 2 {
						c.drop(tx, value[:16], nil)
					}
				}
			})
			noError(t, db.Checkpoint())
		}
		if noError(t, db.Close()); diskUse(t, fs, dir) > len(data)/3 {
			t.Errorf("%s: %d bytes are left", name, diskUse(t, fs, dir))
		}
	}
}

func TestReplacingOneLargeValueDoesNotRewriteTheRest(t *testing.T) {
	const size = 1 << 20
	fs, dir := vfs.NewMem(), dataDir+"/checkpoint"
	db, values := openOn(t, fs), slices.Collect(slices.Chunk(noise(64*size), size))
	var before map[string][]byte
	for _, replaced := range [][][]byte{values, values[32:33]} {
		before = files(t, fs, dir)
		db.everything(func(tx *Tx) {
			_, err := tx.Append(values[0][:16], nil)
			for _, value := range replaced {
				err = errors.Join(err, tx.Set(value[:16], value, Never))
			}
			noError(t, err)
		})
		noError(t, db.Checkpoint())
	}
	if written := bytesAdded(before, files(t, fs, dir)); written > 4*size {
		t.Errorf("%d bytes were written", written)
	}
}

func bytesAdded(before, after map[string][]byte) (n int) {
	for path, data := range after {
		n += len(data) - len(before[path])
	}
	return n
}

func TestCopiesCountTowardsACheckpoint(t *testing.T) {
	db, from := openWith(t, Options{FS: vfs.NewMem(), Dir: dataDir, CheckpointWALBytes: 1 << 20}), []byte("from")
	opened := db.CheckpointStatus().Last
	db.everything(func(tx *Tx) {
		noError(t, tx.Set(from, noise(100<<10), Never))
		for range 11 {
			_, err := tx.Copy(from, 1, from, true)
			noError(t, err)
		}
	})
	eventually(t, "a checkpoint ran", func() bool { return db.CheckpointStatus().Last != opened })
}
