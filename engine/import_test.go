package engine

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

func (db testDB) importPages(opts ImportOptions, pages [][]byte) (sum ImportReport, err error) {
	s := db.NewSession()
	err = s.StartImport(opts)
	for i := 0; i < len(pages) && err == nil; i++ {
		var r ImportReport
		r, err = s.ImportPage(pages[i])
		err = errors.Join(err, s.Wait())
		sum = ImportReport{sum.Copied + r.Copied, sum.Identical + r.Identical, sum.Expired + r.Expired, append(sum.Conflicts, r.Conflicts...)}
	}
	return sum, err
}

const mixedKeys = 1006

// fillMixed stores small and large keys of every type. The large ones depend on the version.
func (db testDB) fillMixed(version int, deadline Time) {
	items := numbered(fmt.Sprint(version), 20_000)
	db.everything(func(tx *Tx) {
		_, hashErr := tx.HashSet([]byte("hash"), items)
		_, setErr := tx.SetAdd([]byte("set"), items)
		_, smallErr := tx.HashSet([]byte("small hash"), numbered("", 6))
		noError(db.t, errors.Join(hashErr, setErr, smallErr, tx.Set([]byte("string"), noise(600_000+version), deadline),
			addTo(tx, keyFor(filters.KindBloom, ""), filters.KindBloom, items), addTo(tx, keyFor(filters.KindCuckoo, ""), filters.KindCuckoo, items)))
		noError(db.t, tx.Select(7))
		for _, name := range numbered("key", 1000) {
			noError(db.t, tx.Set(name, name, Never))
		}
	})
}

func TestImportOverwritesOnlyIfAskedAndCanBeRepeated(t *testing.T) {
	clock, fs := newTestClock(), vfs.NewCrashableMem()
	source := openWith(t, Options{Clock: clock.read})
	target := openWith(t, Options{Clock: clock.read, FS: fs, Dir: dataDir, Durability: EverySec})
	source.fillMixed(1, clock.now()+1000)
	pages := source.exportAll()
	check := func(mode ImportMode, pages [][]byte, want ImportReport) {
		t.Helper()
		if got, err := target.importPages(ImportOptions{Mode: mode}, pages); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	interrupted, err := target.importPages(ImportOptions{}, pages[:len(pages)-1])
	noError(t, err)
	check(KeepExisting, pages, ImportReport{Copied: mixedKeys - interrupted.Copied, Identical: interrupted.Copied})
	restarted := openWith(t, Options{Clock: clock.read, FS: fs.CrashClone(vfs.CrashCloneCfg{}), Dir: dataDir})
	if interrupted.Copied == 0 || !maps.Equal(restarted.contents(), source.contents()) {
		t.Fatal("the copy differs, or was not synced")
	}

	for name, change := range map[string]func(*Tx){
		"string": func(tx *Tx) { tx.Persist([]byte("string")) },
		"hash":   func(tx *Tx) { _, _ = tx.HashSet([]byte("hash"), [][]byte{[]byte("1:0"), nil}) },
		"set":    func(tx *Tx) { _ = tx.Set([]byte("set"), nil, clock.now()+5) },
	} {
		target.everything(change)
		changed := target.contents()
		check(KeepExisting, pages, ImportReport{Identical: mixedKeys - 1, Conflicts: []KeyName{{0, name}}})
		if !maps.Equal(target.contents(), changed) {
			t.Fatalf("%s was overwritten", name)
		}
		watched := false
		target.NewWatcher(func(Change) { watched = true }).Add(0, []byte(name))
		check(Replace, pages, ImportReport{Copied: 1, Identical: mixedKeys - 1})
		if !watched || !maps.Equal(target.contents(), source.contents()) {
			t.Fatalf("%s was not replaced, or nobody was told", name)
		}
	}
	target.everything(func(tx *Tx) { tx.Delete([]byte("set")) })
	watched := false
	target.NewWatcher(func(Change) { watched = true }).Add(0, []byte("set"))
	if check(KeepExisting, pages, ImportReport{Copied: 1, Identical: mixedKeys - 1}); !watched {
		t.Error("nobody was told of a new key")
	}
	clock.millis.Add(1000)
	check(Replace, pages, ImportReport{Identical: mixedKeys - 1, Expired: 1})
}

func TestImportsAreAtomicAcrossACrash(t *testing.T) {
	withEachStorage(t, testImportsAreAtomicAcrossACrash)
}

func testImportsAreAtomicAcrossACrash(t *testing.T, storage Storage) {
	for _, mode := range []ImportMode{Replace, Restore} {
		source, fs := openWith(t, Options{}), vfs.NewCrashableMem()
		source.fillMixed(2, endOfTime/2)
		var mu sync.Mutex
		var crashes []*vfs.MemFS
		target := openWith(t, Options{Dir: dataDir, Storage: storage, CacheBytes: 4 << 20, CheckpointWALBytes: 512 << 10, FS: watched(fs, func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Kind == errorfs.OpFileSyncData && crashes != nil {
				crashes = append(crashes, fs.CrashClone(vfs.CrashCloneCfg{}))
			}
			return nil
		})})
		if mode == Replace {
			target.fillMixed(1, endOfTime/3)
		}
		old, want := target.contents(), source.contents()
		mu.Lock()
		crashes = []*vfs.MemFS{fs.CrashClone(vfs.CrashCloneCfg{})}
		mu.Unlock()
		_, err := target.importPages(ImportOptions{Mode: mode}, source.exportAll())
		noError(t, errors.Join(err, target.Close()))
		for i, crashed := range crashes {
			restarted := openWith(t, Options{FS: crashed, Dir: dataDir, Storage: Storage(i % 2)})
			got := restarted.contents()
			if restarted.counters.census(backstage).Keys != 0 {
				t.Fatal("an import has left something behind")
			}
			noError(t, restarted.Close())
			for key := range want {
				if got[key] != want[key] && got[key] != old[key] || len(got) != len(old) && len(got) != len(want) {
					t.Fatalf("in mode %d, of %d keys %v is %+v", mode, len(got), key, got[key])
				}
			}
		}
		if !maps.Equal(afterPowerLoss(t, fs).contents(), want) {
			t.Errorf("in mode %d, the copy differs", mode)
		}
	}
}

func TestRestoreNeedsNoKeysAndHeedsNoLimit(t *testing.T) {
	source, target := openWith(t, Options{}), openWith(t, Options{MaxFilterBytes: 4096})
	source.fillMixed(1, Never)
	pages, s := source.exportAll(), target.NewSession()
	noError(t, s.StartImport(ImportOptions{Mode: Restore}))
	for _, page := range pages[:len(pages)-1] {
		_, err := s.ImportPage(page)
		noError(t, err)
		for _, other := range []*Session{s, target.NewSession()} {
			requireError(t, other.runOn(Read, []byte("hash"), func(*Tx) error { return nil }), ErrRestoring)
			if census, err := other.Census(); census != [Databases]Census{} || err != nil {
				t.Fatalf("half of a restore counts as %v, %v", census, err)
			}
		}
	}
	requireError(t, target.NewSession().StartImport(ImportOptions{Mode: Restore}), ErrRestoring)
	s.EndTransfers()
	target.store("mine", nil)
	if requireError(t, s.StartImport(ImportOptions{Mode: Restore}), ErrNotEmpty); target.Len() != 1 {
		t.Fatalf("there are %d keys", target.Len())
	}

	target.everything(func(tx *Tx) { tx.Flush(0) })
	_, err := target.importPages(ImportOptions{Mode: Restore}, pages)
	noError(t, err)
	_, err = target.importPages(ImportOptions{DB: new(1)}, pages)
	if _, tooBig := errors.AsType[*filters.SizeError](err); !tooBig {
		t.Errorf("a migration past the limit got %v", err)
	}
}

// Every page here has the right checksum, and the dump the right digest.
func TestImportRefusesContentsThatNoExportWrites(t *testing.T) {
	text, name := backup.Key{Kind: uint8(String)}, []byte("k")
	for problem, write := range map[string]func(w *backup.Writer){
		"a wrong digest":   func(w *backup.Writer) { w.Key(text); w.Bytes(name); _ = w.EndKey(1) },
		"a long value":     func(w *backup.Writer) { w.Key(text); w.Number(1 << 29) },
		"an absurd length": func(w *backup.Writer) { w.Key(text); w.Number(1 << 62) },
		"an absurd count":  func(w *backup.Writer) { w.Key(backup.Key{Kind: uint8(Hash)}); w.Number(1 << 62) },
		"an empty set":     func(w *backup.Writer) { w.Key(backup.Key{Kind: uint8(Set)}); w.Number(0); _ = w.EndKey(0) },
		"an unknown type":  func(w *backup.Writer) { w.Key(backup.Key{Kind: 99}); _ = w.EndKey(0) },
		"a repeat among many members": func(w *backup.Writer) {
			members, digest := numbered("member", maxPacked+4), uint64(0)
			w.Key(backup.Key{Kind: uint8(Set)})
			w.Number(uint64(len(members) + 1))
			for i, member := range members {
				if w.Bytes(member); i == len(members)-2 {
					w.Bytes(members[0])
				}
				digest += fieldDigest(member, nil)
			}
			_ = w.EndKey(digest)
		},
		"an early end": func(w *backup.Writer) { w.Number(0) },
		"no database": func(w *backup.Writer) {
			_ = image{backup.Key{Kind: uint8(String), DB: Databases}, stringImage(nil)}.write(w)
		},
		"a deadline before 1970": func(w *backup.Writer) {
			_ = image{backup.Key{Kind: uint8(String), Deadline: -1}, stringImage(nil)}.write(w)
		},
	} {
		var pages [][]byte
		w := backup.NewWriter(1, func(page []byte) error { pages = append(pages, bytes.Clone(page)); return nil })
		write(w)
		noError(t, w.Close())
		target := openWith(t, Options{})
		if _, err := target.importPages(ImportOptions{}, pages); !errors.Is(err, ffkf.ErrDamaged) || target.Len() != 0 {
			t.Errorf("%s: got %v and %d keys", problem, err, target.Len())
		}
	}
}
