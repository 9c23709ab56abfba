package engine

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

func startExport(s *Session, opts ExportOptions) error {
	_, err := s.StartExport(opts)
	return err
}

// export calls between before each page.
func (db testDB) export(opts ExportOptions, between func()) (pages [][]byte) {
	db.t.Helper()
	s := db.NewSession()
	noError(db.t, startExport(s, opts))
	for {
		between()
		page, err := s.ExportPage(nil)
		if noError(db.t, errors.Join(err, s.Wait())); page == nil {
			return pages
		}
		pages = append(pages, page)
	}
}

func (db testDB) exportAll() [][]byte { return db.export(ExportOptions{}, func() {}) }

func describePages(pages [][]byte) (map[KeyName]KeyInfo, error) {
	var verifier ffkf.Verifier
	all, visited := map[KeyName]KeyInfo{}, 0
	_, err := Inspect(func() (p ffkf.Page, err error) {
		p, err = verifier.Add(pages[0])
		pages = pages[1:]
		return p, err
	}, func(k KeyInfo) {
		all[k.KeyName] = k
		visited++
	})
	if visited > len(all) {
		return nil, errors.New("a key is there twice")
	}
	return all, err
}

// contents is every key, with its digest.
func (db testDB) contents() map[KeyName]KeyInfo {
	db.t.Helper()
	all, err := describePages(db.exportAll())
	noError(db.t, err)
	return all
}

func (db testDB) store(key string, value []byte) {
	db.t.Helper()
	db.write([]byte(key), func(tx *Tx) error { return tx.Set([]byte(key), value, Never) })
}

func TestExportIsOnePointInTime(t *testing.T) { withEachStorage(t, testExportIsOnePointInTime) }

func testExportIsOnePointInTime(t *testing.T, storage Storage) {
	m := newKeyspaceModel(t, 8+uint64(storage))
	for range 60 {
		m.writeSome(30)
		then := keyspaceModel{T: t, storage: m.storage, clock: new(testClock), fs: vfs.NewCrashableMem(), want: maps.Clone(m.want)}
		then.clock.millis.Store(m.clock.millis.Load())
		for key, v := range then.want {
			v.fields = maps.Clone(v.fields)
			then.want[key] = v
		}
		pages := m.db.export(ExportOptions{}, func() {
			if m.writeSome(m.random.IntN(20)); m.random.IntN(4) == 0 {
				noError(t, m.db.Checkpoint())
			}
		})
		then.open()
		_, err := then.db.importPages(ImportOptions{Mode: Restore}, pages)
		noError(t, err)
		then.crash()
		noError(t, then.db.Checkpoint())
		then.crash()
		noError(t, then.db.Close())
	}
	m.crash()
}

// The keys share a lock, so that writers come before, among and behind what has been read.
func TestExportOfManyKeysUnderOneLock(t *testing.T) {
	db, value := openWith(t, Options{}), noise(2000)
	var names []string
	for i := 0; len(names) < 8*objectsPerLock; i++ {
		if name := fmt.Sprint(i); shardIndex(db.seed.hash([]byte(name))) == 0 {
			names = append(names, name)
		}
	}
	for _, name := range names[:len(names)/2] {
		db.store(name, value)
	}
	want, round := db.contents(), 0
	pages := db.export(ExportOptions{}, func() {
		round++
		for i := round; i < len(names); i += 7 {
			db.store(names[i], []byte("changed"))
			db.everything(func(tx *Tx) { tx.Delete([]byte(names[i-1])) })
		}
	})
	if got, err := describePages(pages); err != nil || !maps.Equal(got, want) || len(got) != len(names)/2 || round < 6 {
		t.Errorf("in %d rounds, got %d of %d keys, or other values: %v", round, len(got), len(want), err)
	}
}

func TestExportChoosesKeysAndKnowsItsSize(t *testing.T) {
	db := openWith(t, Options{})
	db.everything(func(tx *Tx) {
		for _, n := range []int{1, 0} {
			noError(t, errors.Join(tx.Select(n), tx.Set([]byte("a"), noise(50_000), Never), tx.Set([]byte("b"), noise(900_000), Never)))
		}
	})
	opts := ExportOptions{DB: new(1), Match: func(name []byte) bool { return string(name) == "a" }}
	s := db.NewSession()
	noError(t, startExport(s, opts))
	size, err := s.ExportSize()
	noError(t, err)
	pages := db.export(opts, func() { db.everything(func(tx *Tx) { noError(t, tx.Select(1)); tx.Delete([]byte("b")) }) })
	got, err := describePages(pages)
	if noError(t, err); len(got) != 1 || got[KeyName{1, "a"}].Length != 50_000 || size < 50_000 || size > 60_000 {
		t.Errorf("got %v, and a size of %d", got, size)
	}
	requireError(t, startExport(s, ExportOptions{DB: new(Databases)}), ErrNoDatabase)
}

func TestTransfersGiveTheirMemoryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, db, target := filters.MappedBytes(), openWith(t, Options{}), openWith(t, Options{})
		db.reserveBloom("a", 300_000)
		db.reserveBloom("b", 300_000)
		pages, importing := db.exportAll(), target.NewSession()
		noError(t, importing.StartImport(ImportOptions{Mode: Restore}))
		for _, page := range pages[:len(pages)-1] {
			_, err := importing.ImportPage(page)
			noError(t, err)
		}
		sessions := make([]*Session, DefaultMaxExports)
		for i := range sessions {
			sessions[i] = db.NewSession()
			noError(t, startExport(sessions[i], ExportOptions{}))
			for range i {
				_, err := sessions[i].ExportPage(nil)
				noError(t, err)
			}
		}
		requireError(t, startExport(db.NewSession(), ExportOptions{}), ErrTooManyTransfers)
		db.remove(filters.KindBloom, "a")
		db.everything(func(tx *Tx) { tx.Flush(0) })
		synctest.Wait()
		for _, want := range pages {
			if page, err := sessions[0].ExportPage(nil); err != nil || len(page) == 0 {
				t.Fatalf("after a flush, got %d bytes for %d: %v", len(page), len(want), err)
			}
		}
		sessions[1].EndTransfers()
		_, err := sessions[1].ExportPage(nil)
		requireError(t, err, ErrNoExport)

		time.Sleep(DefaultTransferTimeout + time.Second)
		_, err = sessions[2].ExportPage(nil)
		requireError(t, err, ErrNoExport)
		_, err = importing.ImportPage(pages[len(pages)-1])
		if requireError(t, err, ErrNoImport); filters.MappedBytes() != before {
			t.Errorf("%d bytes are still held", filters.MappedBytes()-before)
		}
	})
}

func TestExportShowsNothingThatACrashCouldTakeBack(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db, key := openOn(t, fs), []byte("k")
	noError(t, db.NewSession().runOn(Write, key, func(tx *Tx) error { return tx.Set(key, []byte("not waited for"), Never) }))
	if pages := db.exportAll(); !bytes.Contains(slices.Concat(pages...), []byte("not waited for")) || !afterPowerLoss(t, fs).exists("k") {
		t.Error("the export and the disk disagree")
	}
}
