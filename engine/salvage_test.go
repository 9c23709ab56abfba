package engine

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/wal"
)

// harm is a way in which a file goes bad. It returns nil to delete it.
type harm func(data []byte) []byte

func flipAt(percent int) harm {
	return func(data []byte) []byte {
		data[(len(bytes.TrimRight(data, "\x00"))-1)*percent/100] ^= 1
		return data
	}
}

var harms = map[string]harm{
	"first byte": flipAt(0), "early byte": flipAt(2), "middle byte": flipAt(55), "last byte": flipAt(100),
	"salt":    func(data []byte) []byte { data[min(25, len(data)-1)] ^= 0x55; return data },
	"cut":     func(data []byte) []byte { return data[:len(bytes.TrimRight(data, "\x00"))/2] },
	"deleted": func([]byte) []byte { return nil },
}

func harmed(t *testing.T, fs *vfs.MemFS, path string, harm harm) *vfs.MemFS {
	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	data := harm(files(t, fs, path)[path])
	if noError(t, fs.Remove(path)); data != nil {
		file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
		noError(t, err)
		_, err = file.Write(data)
		noError(t, errors.Join(err, file.Close()))
	}
	return fs
}

// salvaged also checks that no file changes.
func salvaged(t *testing.T, fs vfs.FS) (map[KeyName]KeyInfo, *Loss, error) {
	t.Helper()
	before := files(t, fs, dataDir)
	e, loss, err := Salvage(Options{FS: fs, Dir: dataDir})
	if !maps.EqualFunc(before, files(t, fs, dataDir), bytes.Equal) {
		t.Fatal("the directory changed")
	}
	if err != nil {
		return nil, loss, err
	}
	defer func() { noError(t, e.Close()) }()
	return testDB{e, t}.contents(), loss, nil
}

func pathsOf(t *testing.T, fs vfs.FS, part string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files(t, fs, dataDir))), func(path string) bool { return !strings.Contains(path, part) })
}

func TestSalvageKeepsWhatPrecedesDamageToTheLog(t *testing.T) {
	const writes = 120
	fs := vfs.NewCrashableMem()
	db := openWith(t, Options{FS: fs, Dir: dataDir, CheckpointWALBytes: 1 << 20})
	db.store("checkpointed", nil)
	noError(t, db.Checkpoint())
	for i := range writes {
		db.store(fmt.Sprintf("%03d", i), noise(300))
	}
	noError(t, db.disk.log.Sync())
	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	segments := pathsOf(t, fs, "/wal/0")
	if len(segments) < 3 {
		t.Fatalf("the log is only %v", segments)
	}
	for _, path := range segments {
		for name, harm := range harms {
			broken := harmed(t, fs, path, harm)
			got, loss, err := salvaged(t, broken)
			noError(t, err)
			kept, unreadable := len(got)-1, int(loss.TornBytes)/300
			for _, gap := range loss.Log.Gaps {
				unreadable += int(gap.To-gap.From) / 300
			}
			_, copyErr := OpenCopy(Options{FS: broken, Dir: dataDir})
			switch accounted := kept + len(loss.Stale) + unreadable; {
			case kept > 0 && got[KeyName{0, fmt.Sprintf("%03d", kept-1)}].Length != 300:
				t.Errorf("%s, %s: the keys are not the first %d", path, name, kept)
			case accounted < writes && !loss.Log.EndIsMissing, accounted > writes+3, loss.Stranded != len(loss.Stale):
				t.Errorf("%s, %s: kept %d, and lost %+v", path, name, kept, loss)
			case kept < writes && loss.TornBytes == 0 && (copyErr == nil || loss.Damage == nil):
				t.Errorf("%s, %s: the damage went unnoticed", path, name)
			case name == "middle byte" && !slices.Equal(loss.Suspect, []KeyName{{0, fmt.Sprintf("%03d", kept)}}):
				t.Errorf("%s: after %d writes, the damaged one is said to be %v", path, kept, loss.Suspect)
			case name != "cut" && name != "deleted" && kept+len(loss.Stale) < writes-1:
				t.Errorf("%s, %s: one byte hid %d writes", path, name, writes-kept-len(loss.Stale))
			}
		}
	}
}

func TestSalvageKeepsTheWholeKeysOfADamagedCheckpoint(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := openOn(t, fs)
	db.fillMixed(1, Never)
	db.everything(func(tx *Tx) {
		for i, name := range numbered("padded", 600) {
			noError(t, tx.Set(name, noise(1000 + i)[i:], Never))
		}
	})
	noError(t, errors.Join(db.Checkpoint(), wal.SyncDir(fs, dataDir+"/wal")))
	// The log goes on with every sort of change.
	db.fillMixed(2, endOfTime/2)
	other := openWith(t, Options{})
	other.store("imported", nil)
	for _, name := range numbered("padded", 600)[400:] {
		other.store(string(name), nil)
	}
	_, err := db.importPages(ImportOptions{Mode: Replace}, other.exportAll())
	noError(t, err)
	// A name that is taken while its key is being staged stays as it is.
	s, late := db.NewSession(), newObject([]byte("padded:399"), String, 0)
	noError(t, errors.Join(s.install(looseKeys{newLooseKey(0, late, Never)}, func(*Tx, *spot) error { return nil }), s.Wait()))
	db.everything(func(tx *Tx) {
		for i, name := range numbered("padded", 399) {
			_, err = tx.Append(name, name)
			switch renamed := append([]byte("re"), name...); i % 4 {
			case 1:
				_, err = tx.Rename(name, renamed, false)
			case 2:
				_, err = tx.Copy(name, 3, renamed, false)
			case 3:
				tx.Delete(name)
			}
			noError(t, err)
		}
	})
	db.everything(func(tx *Tx) {
		tx.Flush(7)
		noError(t, errors.Join(tx.Select(7), tx.Set([]byte("key:1"), nil, Never)))
	})
	want, mostKept := db.contents(), map[bool]int{}
	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	for _, path := range pathsOf(t, fs, ".sst") {
		for name, harm := range harms {
			broken := harmed(t, fs, path, harm)
			if _, err := OpenCopy(Options{FS: broken, Dir: dataDir}); err == nil {
				t.Errorf("%s, %s: the damage went unnoticed", path, name)
			}
			got, loss, err := salvaged(t, broken)
			if noError(t, err); loss.Damage == nil {
				t.Errorf("%s, %s: no damage was reported", path, name)
			}
			for key, info := range want {
				_, kept := got[key]
				if got[key] != info && !slices.Contains(loss.Stale, key) && (kept || !slices.Contains(loss.Missing, key) && loss.HiddenShare[key.DB] == 0) {
					t.Fatalf("%s, %s: %v is %+v, with no word of it", path, name, key, got[key])
				}
			}
			if !loss.Unplaced && (loss.HiddenShare[7] > 0 || got[KeyName{7, "key:1"}].Kind != String) {
				t.Errorf("%s, %s: a flush did not settle its database", path, name)
			}
			for key := range got {
				if _, wanted := want[key]; !wanted && !slices.Contains(loss.Stale, key) && !slices.Contains(loss.Flushed, key.DB) {
					t.Fatalf("%s, %s: %v came back", path, name, key)
				}
			}
			if name == "middle byte" && len(got) < len(want) && loss.Stranded == 0 {
				ofNames := loss.HiddenShare[0] > 0
				mostKept[ofNames] = max(mostKept[ofNames], len(got))
			}
		}
	}
	if mostKept[true] < len(want)*7/10 || mostKept[false] < len(want)-2 {
		t.Errorf("of %d keys, one byte left %v", len(want), mostKept)
	}
}

// The second flip passes over the table's index and its list of deleted ranges.
func TestSalvageOfATableThatIsDamagedTwice(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := openOn(t, fs)
	db.store("small", nil)
	db.store("deleted", noise(20_000))
	noError(t, db.Checkpoint())
	db.everything(func(tx *Tx) { tx.Delete([]byte("deleted")) })
	db.store("first", noise(200_000))
	db.store("second", noise(200_000))
	want := db.contents()
	noError(t, errors.Join(db.Close(), wal.SyncDir(fs, dataDir+"/wal")))
	all := files(t, fs, dataDir)
	largest := slices.MaxFunc(pathsOf(t, fs, ".sst"), func(a, b string) int { return len(all[a]) - len(all[b]) })
	for back := 1; back < 1500; back += 13 * stride() {
		got, _, err := salvaged(t, harmed(t, fs, largest, func(data []byte) []byte {
			data[len(data)-back] ^= 1
			return flipAt(0)(data)
		}))
		noError(t, err)
		for key := range got {
			if got[key] != want[key] {
				t.Fatalf("%d bytes from the end: %v is wrong", back, key)
			}
		}
	}
}

func TestSalvageOfPebblesOwnFilesIsNeverSilentlyStale(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := openOn(t, fs)
	for round := range 4 {
		db.add(filters.KindBloom, "", numbered(fmt.Sprint(round), 10))
		noError(t, db.Checkpoint())
	}
	want := db.contents()
	noError(t, errors.Join(db.Close(), wal.SyncDir(fs, dataDir+"/wal"), wal.SyncDir(fs, dataDir+"/checkpoint")))
	manifests := pathsOf(t, fs, "/MANIFEST")
	for percent := 0; percent <= 100; percent += 2 {
		got, loss, err := salvaged(t, harmed(t, fs, manifests[len(manifests)-1], flipAt(percent)))
		if err == nil && !maps.Equal(got, want) && (!loss.Unplaced && loss.Log.Gaps == nil && loss.Missing == nil && loss.HiddenShare[0] == 0 ||
			!strings.Contains(fmt.Sprint(loss.Damage), "MANIFEST")) {
			t.Errorf("with damage at %d%%, got %v and %+v", percent, got, loss)
		}
	}
	for _, path := range append(pathsOf(t, fs, "marker."), pathsOf(t, fs, "OPTIONS")...) {
		got, loss, err := salvaged(t, harmed(t, fs, path, func(data []byte) []byte {
			if len(data) == 0 {
				return nil
			}
			return flipAt(0)(data)
		}))
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %+v, %v", path, got, loss, err)
		}
	}
}

// An open that writes nothing leaves a manifest of two records, of which only the second has a sequence number.
func TestNoDamageToTheManifestHidesKeys(t *testing.T) {
	fs := vfs.NewCrashableMem()
	for round := range 5 {
		db := openOn(t, fs)
		db.add(filters.KindBloom, "", numbered(fmt.Sprint(round), 1))
		noError(t, db.Checkpoint())
		db.store(fmt.Sprint(round), nil)
		noError(t, db.Close())
	}
	var want map[KeyName]KeyInfo
	for compacted := true; compacted; {
		tables := slices.Sorted(slices.Values(pathsOf(t, fs, ".sst")))
		db := openOn(t, fs)
		want = db.contents()
		noError(t, errors.Join(db.Close(), wal.SyncDir(fs, dataDir+"/wal"), wal.SyncDir(fs, dataDir+"/checkpoint")))
		compacted = !slices.Equal(tables, slices.Sorted(slices.Values(pathsOf(t, fs, ".sst"))))
	}
	manifest := slices.Max(pathsOf(t, fs, "/MANIFEST"))
	for back := 1; back <= 40; back++ {
		for name, harm := range map[string]harm{
			"flip": func(data []byte) []byte { data[len(data)-back] ^= 1; return data },
			"cut":  func(data []byte) []byte { return data[:len(data)-back] },
		} {
			broken := harmed(t, fs, manifest, harm)
			// Up to there, the damage is within the second record, and every table is named.
			got, loss, err := salvaged(t, broken)
			if !maps.Equal(got, want) && (back <= 10 || err == nil && !loss.Unplaced && loss.Log.Gaps == nil) {
				t.Errorf("%s at %d from the end: a salvage kept %d of %d keys, and reported %+v", name, back, len(got), len(want), loss)
			}
			for _, open := range []func(Options) (*Engine, error){OpenCopy, Open} {
				if e, err := open(Options{FS: broken, Dir: dataDir}); err == nil {
					if got := (testDB{e, t}).contents(); !maps.Equal(got, want) {
						t.Errorf("%s at %d from the end: it opened with %d of %d keys", name, back, len(got), len(want))
					}
					noError(t, e.Close())
				}
			}
		}
	}
}

func TestSalvageNamesAnImportThatDamageCutsThrough(t *testing.T) {
	fs, source := vfs.NewCrashableMem(), openWith(t, Options{})
	db := openOn(t, fs)
	source.store("precious", noise(900_000))
	db.store("before", nil)
	_, err := db.importPages(ImportOptions{}, source.exportAll())
	noError(t, errors.Join(err, db.disk.log.Wait(db.disk.append(entry{op: opDelete, key: []byte("nothing")}.append(nil)))))
	db.store("after", nil)
	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	for want, fs := range map[string]*vfs.MemFS{
		"[{0 after} {0 nothing}]":              fs, // Its record has a sound checksum, and does not fit.
		"[{0 after} {0 nothing} {0 precious}]": harmed(t, fs, pathsOf(t, fs, "/wal/0")[0], flipAt(50)),
	} {
		if _, loss, err := salvaged(t, fs); err != nil || fmt.Sprint(loss.Stale) != want || loss.Damage == nil {
			t.Errorf("got %+v, %v; want %s", loss, err, want)
		}
	}
}

func TestSalvageRebuildsFromALogThatHasEverything(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := openOn(t, fs)
	db.fillMixed(1, Never)
	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	got, loss, err := salvaged(t, harmed(t, fs, pathsOf(t, fs, ".sst")[0], harms["deleted"]))
	if err != nil || !maps.Equal(got, db.contents()) || loss.Damage == nil || loss.Stranded > 0 {
		t.Errorf("got %d keys, %+v, %v", len(got), loss, err)
	}
}

func TestOpenCopyChecksTablesThatNoReadTouches(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db := openOn(t, fs)
	db.store("kept", noise(4<<20))
	db.store("deleted", bytes.Repeat(noise(8000), 2))
	noError(t, db.Checkpoint())
	db.everything(func(tx *Tx) { tx.Delete([]byte("deleted")) })
	noError(t, db.Close())
	for _, path := range pathsOf(t, fs, ".sst") {
		for _, percent := range []int{0, 50, 90} {
			if _, err := OpenCopy(Options{FS: harmed(t, fs, path, flipAt(percent)), Dir: dataDir}); err == nil {
				t.Errorf("damage at %d%% of %s went unnoticed", percent, path)
			}
		}
	}
}
