package engine

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
)

// damageStarts has directories with tables on several levels, and a log of several segments or an empty one.
func damageStarts(t *testing.T) map[string]remains {
	starts := map[string]remains{}
	for name, crashes := range map[string]bool{"stopped": false, "crashed": true} {
		l := faultyLife(usedRemains(t), 5, Strict)
		l.units, l.finally = 80, func() error {
			w := l.newWorker(9)
			for range 30 {
				noError(t, errors.Join(w.holding([]family{0}, func() error { return w.transact(0) }), w.reply()))
			}
			// Damage to the last group can pass for a torn tail, so it has a key that is not checked.
			if noError(t, l.set(1)); crashes {
				l.crash()
			}
			return nil
		}
		left, err := l.live()
		noError(t, err)
		starts[name] = left
	}
	return starts
}

func overwrite(t *testing.T, fs vfs.FS, name string, data []byte) {
	file, err := fs.Create(name, vfs.WriteCategoryUnspecified)
	noError(t, err)
	_, err = file.Write(data)
	noError(t, errors.Join(err, file.Close()))
}

// requireRightOrRefused wants a refusal to name one of the culprits, and to leave the files alone.
func requireRightOrRefused(t *testing.T, damaged remains, what string, culprits ...string) (refused bool) {
	t.Helper()
	before := files(t, damaged.disk, dataDir)
	l := &life{from: damaged, opts: Options{CheckpointWALBytes: 1 << 20}}
	_, err := l.live()
	if refused = l.engine == nil; !refused {
		if err != nil {
			t.Errorf("%s: %v", what, err)
		}
		return false
	}
	after := files(t, damaged.disk, dataDir)
	for _, all := range []map[string][]byte{before, after} {
		maps.DeleteFunc(all, func(name string, _ []byte) bool { return path.Base(name) == lockName })
	}
	if !slices.ContainsFunc(culprits, func(name string) bool { return strings.Contains(err.Error(), name) }) ||
		!strings.Contains(err.Error(), "docs/recovery.md") || !reflect.DeepEqual(before, after) {
		t.Errorf("%s: the files changed, or the message falls short: %v", what, err)
	}
	return true
}

// places has the ends of a file, and a spread over the part that is in use.
func places(data []byte) (offsets []int) {
	used := len(strings.TrimRight(string(data), "\x00"))
	for i := 0; i < used; i += 1 + min(i, (used-i)/2, used/8) {
		offsets = append(offsets, i)
	}
	if used < len(data) {
		offsets = append(offsets, used+40, len(data)-1)
	}
	return slices.DeleteFunc(offsets, func(i int) bool { return i >= len(data) })
}

func TestDamageToEachFileGivesTheRightDataOrARefusal(t *testing.T) {
	for name, start := range damageStarts(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refusals := map[string]int{}
			for file, data := range files(t, start.disk, dataDir) {
				culprits := []string{strings.TrimRight(path.Base(file), "0123456789")}
				if strings.HasPrefix(culprits[0], "marker.") {
					culprits[0] = culprits[0][:len("marker.manifest")] // The rest of its name is lost with it.
				}
				harm := func(what string, change func(*simdisk.Disk), culprits ...string) {
					damaged := start.copy()
					if change(damaged.disk); requireRightOrRefused(t, damaged, file+" "+what, culprits...) {
						refusals[strings.Trim(path.Base(file), "0123456789")]++
					}
				}
				harm("is deleted", func(disk *simdisk.Disk) { noError(t, disk.Remove(file)) }, append(culprits, "the log is missing")...)
				for i, offset := range places(data) {
					if i%stride() != 0 {
						continue
					}
					flipped := slices.Clone(data)
					flipped[offset] ^= 1 << (i % 8)
					harm(fmt.Sprint("has a flip at ", offset), func(disk *simdisk.Disk) { overwrite(t, disk, file, flipped) }, culprits...)
					if i%3 == 0 {
						harm(fmt.Sprint("is cut at ", offset), func(disk *simdisk.Disk) { overwrite(t, disk, file, data[:offset]) }, culprits...)
					}
				}
			}
			if t.Log(refusals); refusals[".log"] == 0 || refusals[".sst"] == 0 || refusals["MANIFEST-"] == 0 {
				t.Error("the damage did not reach each kind of file")
			}
		})
	}
}

// A start does not read the exact data then, so the read that meets the damage names it.
func TestDamageWithHybridStorageGivesTheRightDataOrAnError(t *testing.T) {
	start, failedReads := damageStarts(t)["stopped"], 0
	for file, data := range files(t, start.disk, dataDir+"/checkpoint") {
		for i := 0; i < len(data) && strings.HasSuffix(file, ".sst"); i += stride() * (1 + len(data)/8) {
			damaged, flipped := start.copy(), slices.Clone(data)
			flipped[i] ^= 1
			overwrite(t, damaged.disk, file, flipped)
			l := &life{from: damaged, opts: Options{Storage: Hybrid}}
			if _, err := l.live(); err != nil && !strings.Contains(err.Error(), path.Base(file)) {
				t.Errorf("%s has a flip at %d: %v", file, i, err)
			} else if err != nil && l.engine != nil {
				failedReads++
			}
		}
	}
	if failedReads == 0 {
		t.Error("no read met the damage")
	}
}

func TestDirectoryThatHeldDataNeverStartsEmpty(t *testing.T) {
	for name, start := range damageStarts(t) {
		for _, lost := range []string{"wal", "checkpoint", "wal checkpoint", "wal/*", "checkpoint/*", "wal/* checkpoint/*", "wal ffkv-format-1", "wal checkpoint LOCK"} {
			damaged := start.copy()
			for part := range strings.FieldsSeq(lost) {
				dir, emptied := strings.CutSuffix(dataDir+"/"+part, "/*")
				if noError(t, damaged.disk.RemoveAll(dir)); emptied {
					noError(t, damaged.disk.MkdirAll(dir, 0o700))
				}
			}
			if !requireRightOrRefused(t, damaged, lost, dataDir+"/wal", dataDir+"/checkpoint") {
				t.Errorf("%s: it started without %s", name, lost)
			}
		}
	}
}

func TestDirectoryOfALaterReleaseIsRefused(t *testing.T) {
	later := usedRemains(t)
	noError(t, later.disk.Rename(dataDir+"/"+stampName, dataDir+"/"+stampPrefix+"2"))
	for _, open := range []func(Options) (*Engine, error){Open, OpenCopy} {
		if _, err := open(Options{FS: later.disk, Dir: dataDir}); err == nil || !strings.Contains(err.Error(), "needs a newer ffkv") {
			t.Errorf("got %v", err)
		}
	}
}

// Memory has the only sound copy then, so the engine must go on.
func TestDamageUnderARunningEngineIsReportedAndLeavesItsDataToBackUp(t *testing.T) {
	var fatal atomic.Bool
	disk := simdisk.New()
	db := openWith(t, Options{FS: disk, Dir: dataDir, OnFatal: func(error) { fatal.Store(true) }})
	db.reserveBloom("", 100_000)
	db.add(filters.KindBloom, "", numbered("item", 10_000))
	noError(t, db.Checkpoint())
	for name, data := range files(t, disk, dataDir) {
		if len(data) > 50_000 && strings.HasSuffix(name, ".sst") {
			file, err := disk.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
			noError(t, err)
			_, err = file.WriteAt([]byte("damage"), int64(len(data)/2))
			noError(t, err)
		}
	}
	_ = db.disk.refuse() // It has the store rewritten, which reads every table.
	var err error
	eventually(t, "a checkpoint failed", func() bool {
		db.add(filters.KindBloom, "", numbered(fmt.Sprint(db.disk.log.End()), 1))
		err = db.Checkpoint()
		return err != nil
	})
	if !strings.Contains(err.Error(), ".sst is damaged") || fatal.Load() {
		t.Fatalf("got %v", err)
	}
	db.requirePresent(filters.KindBloom, "", numbered("item", 10_000))
}
