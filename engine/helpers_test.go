package engine

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

const dataDir = "/var/data"

var kinds = []filters.Kind{filters.KindBloom, filters.KindCuckoo}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// testDB is an engine whose helpers fail the test. Keys are named for the
// kind of filter that they hold, with a suffix.
type testDB struct {
	*Engine
	t testing.TB
}

func openWith(t testing.TB, opts Options) testDB {
	t.Helper()
	e, err := Open(opts)
	noError(t, err)
	// An open engine's goroutines keep it alive. A closed one must be let go, with
	// its in-memory disk: a test of crashes opens hundreds, of megabytes each.
	held := weak.Make(e)
	t.Cleanup(func() {
		if e := held.Value(); e != nil {
			_ = e.Close()
		}
	})
	return testDB{e, t}
}

func openOn(t testing.TB, fs vfs.FS) testDB {
	t.Helper()
	return openWith(t, Options{FS: fs, Dir: dataDir})
}

func withEachStorage(t *testing.T, test func(*testing.T, Storage)) {
	for _, storage := range []Storage{Memory, Hybrid} {
		t.Run(storage.String(), func(t *testing.T) { test(t, storage) })
	}
}

// afterPowerLoss opens what has been synced so far.
func afterPowerLoss(t testing.TB, fs *vfs.MemFS) testDB {
	t.Helper()
	return openOn(t, fs.CrashClone(vfs.CrashCloneCfg{}))
}

// watched calls before ahead of each file operation. It has no hard links, so
// Pebble copies: MemFS.Link can deadlock with a concurrent CrashClone.
func watched(fs vfs.FS, before func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpLink {
			return errors.ErrUnsupported
		}
		return before(op)
	}))
}

func numbered(prefix string, n int) [][]byte {
	items := make([][]byte, n)
	for i := range items {
		items[i] = fmt.Appendf(nil, "%s:%d", prefix, i)
	}
	return items
}

func keyFor(kind filters.Kind, suffix string) []byte { return []byte(kind.String() + suffix) }

func addTo(tx *Tx, key []byte, kind filters.Kind, items [][]byte) (err error) {
	if kind == filters.KindBloom {
		_, err = tx.BloomAdd(key, items, new(filters.DefaultBloomParams()))
	} else {
		_, err = tx.CuckooAdd(key, items, false, new(filters.DefaultCuckooParams()))
	}
	return errors.Join(err, tx.Refusal())
}

func (db testDB) write(key []byte, fn func(*Tx) error) {
	db.t.Helper()
	noError(db.t, db.Do(Write, [][]byte{key}, fn))
}

func (db testDB) add(kind filters.Kind, suffix string, items [][]byte) {
	db.t.Helper()
	key := keyFor(kind, suffix)
	db.write(key, func(tx *Tx) error { return addTo(tx, key, kind, items) })
}

func (db testDB) reserveBloom(suffix string, capacity int64) {
	db.t.Helper()
	key := keyFor(filters.KindBloom, suffix)
	db.write(key, func(tx *Tx) error {
		return tx.BloomReserve(key, filters.BloomParams{ErrorRate: 1e-6, Capacity: capacity, Expansion: 2})
	})
}

func (db testDB) remove(kind filters.Kind, suffix string) {
	db.t.Helper()
	key := keyFor(kind, suffix)
	db.write(key, func(tx *Tx) error {
		tx.Delete(key)
		return nil
	})
}

// thin deletes items from a Cuckoo filter and compacts it.
func (db testDB) thin(suffix string, items [][]byte) {
	db.t.Helper()
	key := keyFor(filters.KindCuckoo, suffix)
	db.write(key, func(tx *Tx) error {
		_, err := tx.CuckooDelete(key, items)
		return err
	})
	s := db.NewSession()
	noError(db.t, errors.Join(s.CuckooCompact(key), s.Wait()))
}

func (db testDB) requirePresent(kind filters.Kind, suffix string, items [][]byte) {
	db.t.Helper()
	key := keyFor(kind, suffix)
	noError(db.t, db.Do(Read, [][]byte{key}, func(tx *Tx) error {
		outcomes, err := tx.MayContain(key, kind, items)
		if i := slices.Index(outcomes, filters.No); i >= 0 {
			return fmt.Errorf("%s has lost %s", key, items[i])
		}
		return err
	}))
}

// digest is zero for a missing key.
func (db testDB) digest(kind filters.Kind, suffix string) ffkf.Digest {
	db.t.Helper()
	digest, err := db.NewSession().Digest(keyFor(kind, suffix), kind, func(*Tx) error { return nil })
	if !errors.Is(err, ErrNotFound) {
		noError(db.t, err)
	}
	return digest
}

func (db testDB) requireSame(other testDB, suffixes ...string) {
	db.t.Helper()
	for _, suffix := range suffixes {
		for _, kind := range kinds {
			if db.digest(kind, suffix) != other.digest(kind, suffix) {
				db.t.Fatalf("%s differs", keyFor(kind, suffix))
			}
		}
	}
}

// files reads everything under a directory.
func files(t testing.TB, fs vfs.FS, dir string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	var walk func(string)
	walk = func(path string) {
		if info, err := fs.Stat(path); err == nil && info.IsDir() {
			names, _ := fs.List(path) // Pebble may be removing it.
			for _, name := range names {
				walk(fs.PathJoin(path, name))
			}
		} else if file, err := fs.Open(path); err == nil {
			all[path], err = io.ReadAll(file)
			noError(t, errors.Join(err, file.Close()))
		}
	}
	walk(dir)
	return all
}

func diskUse(t testing.TB, fs vfs.FS, dir string) (total int) {
	t.Helper()
	for _, data := range files(t, fs, dir) {
		total += len(data)
	}
	return total
}

// testClock is a wall clock that moves only when it is told to.
type testClock struct{ millis atomic.Int64 }

func newTestClock() *testClock {
	c := new(testClock)
	c.millis.Store(1_000_000)
	return c
}

func (c *testClock) now() Time { return Time(c.millis.Load()) }

func (c *testClock) read() filters.Instant {
	return filters.Instant{Wall: time.Duration(c.now()) * time.Millisecond}
}

// everything runs fn with every key locked.
func (db testDB) everything(fn func(*Tx)) {
	db.t.Helper()
	s := db.NewSession()
	noError(db.t, errors.Join(s.RunAll(Write, func(tx *Tx) error { fn(tx); return nil }), s.Wait()))
}

func (db testDB) exists(key string) (exists bool) {
	db.t.Helper()
	noError(db.t, db.Do(Read, [][]byte{[]byte(key)}, func(tx *Tx) error {
		exists = tx.Kind([]byte(key)) != None
		return nil
	}))
	return exists
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return data
}
