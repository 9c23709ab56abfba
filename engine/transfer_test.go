package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

type chunk struct {
	iterator ffkf.Iterator
	data     []byte
}

// scan and load each use a new session, as a pool of connections may.

func (db testDB) scan(kind filters.Kind, it ffkf.Iterator) (c chunk, err error) {
	c.iterator, c.data, err = db.NewSession().ScanDump(keyFor(kind, ""), kind, it)
	return c, err
}

func (db testDB) load(kind filters.Kind, chunks ...chunk) error {
	for _, c := range chunks {
		s := db.NewSession()
		if err := errors.Join(s.LoadChunk(keyFor(kind, ""), kind, c.iterator, c.data), s.Wait()); err != nil {
			return err
		}
	}
	return nil
}

// dump asks for every page twice, and calls between after each.
func (db testDB) dump(kind filters.Kind, between func()) (chunks []chunk) {
	db.t.Helper()
	for it := ffkf.Iterator(0); ; between() {
		c, err := db.scan(kind, it)
		if noError(db.t, err); it != 0 {
			again, err := db.scan(kind, it)
			if noError(db.t, err); again.iterator != c.iterator || !bytes.Equal(again.data, c.data) {
				db.t.Fatal("a page differs when it is asked for again")
			}
		}
		if it = c.iterator; it == 0 {
			return chunks
		}
		chunks = append(chunks, c)
	}
}

func filled(t *testing.T) testDB {
	db := openWith(t, Options{})
	for _, kind := range kinds {
		db.add(kind, "", numbered("item", 70_000))
	}
	return db
}

func TestDumpIsOnePointInTime(t *testing.T) {
	source, fs := filled(t), vfs.NewCrashableMem()
	target := openWith(t, Options{FS: fs, Dir: dataDir, Durability: EverySec})
	for _, kind := range kinds {
		want, round := source.digest(kind, ""), 0
		chunks := source.dump(kind, func() {
			if round++; round == 3 {
				source.remove(kind, "")
			}
			source.add(kind, "", numbered(fmt.Sprint(round), 5000))
		})
		for _, c := range chunks {
			if target.digest(kind, "") != (ffkf.Digest{}) {
				t.Fatal("the key appeared before its last page")
			}
			noError(t, target.load(kind, c, c))
		}
		if target.digest(kind, "") != want || afterPowerLoss(t, fs).digest(kind, "") != want {
			t.Fatalf("the %v copy differs from the source at the start of the dump", kind)
		}
	}
	noError(t, target.Checkpoint())
	afterPowerLoss(t, fs).requireSame(target, "")
}

// The import is long enough to make checkpoints due while it is logged.
func TestImportIsAtomicAcrossACrash(t *testing.T) {
	const kind = filters.KindBloom
	source, fs := openWith(t, Options{}), vfs.NewCrashableMem()
	source.reserveBloom("", 700_000)
	source.add(kind, "", numbered("item", 300_000))
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	target := openWith(t, Options{Dir: dataDir, CheckpointWALBytes: 512 << 10, FS: watched(fs, func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind == errorfs.OpFileSyncData {
			crashes = append(crashes, fs.CrashClone(vfs.CrashCloneCfg{}))
		}
		return nil
	})})
	chunks := source.dump(kind, func() {})
	noError(t, target.load(kind, chunks...))
	noError(t, target.Close())
	for _, crashed := range crashes {
		db := openOn(t, crashed)
		if db.digest(kind, "") == (ffkf.Digest{}) {
			noError(t, db.load(kind, chunks...))
		}
		afterPowerLoss(t, crashed).requireSame(source, "")
	}
}

func TestLoadRefusesTheWrongChunkAndGoesOn(t *testing.T) {
	const kind = filters.KindCuckoo
	source, target := filled(t), openWith(t, Options{})
	chunks, other := source.dump(kind, func() {}), source.dump(kind, func() {})
	damaged := chunk{chunks[1].iterator, slices.Concat(chunks[1].data[:100], chunks[1].data[104:])}

	requireError(t, target.load(kind, chunks[1]), ErrNoLoad)
	noError(t, target.load(kind, other[0], other[1], chunks[0]))
	requireError(t, target.load(kind, other[1]), ffkf.ErrOtherDump)
	requireError(t, target.load(kind, chunks[2]), ffkf.ErrOutOfOrder)
	requireError(t, target.load(kind, damaged), ffkf.ErrDamaged)
	requireError(t, target.load(kind, chunk{chunks[2].iterator, chunks[1].data}), ErrWrongIterator)
	requireError(t, target.load(kind, chunk{1, []byte("\x01\x00\x00\x00\x00\x00\x00\x00")}), ffkf.ErrForeign)
	noError(t, target.load(kind, chunks[1:]...))
	if target.digest(kind, "") != source.digest(kind, "") {
		t.Error("the copy differs")
	}
	if err := target.load(filters.KindBloom, chunks[0]); err == nil {
		t.Error("a Cuckoo dump was taken for a Bloom filter")
	}
}

func TestLoadNeverOverwritesAKey(t *testing.T) {
	const kind = filters.KindBloom
	chunks, target := filled(t).dump(kind, func() {}), openOn(t, vfs.NewMem())
	last := len(chunks) - 1
	noError(t, target.load(kind, chunks[:last]...))
	target.add(kind, "", numbered("mine", 1))
	want := target.digest(kind, "")
	requireError(t, target.load(kind, chunks[last]), ErrExists)
	requireError(t, target.load(kind, chunks[0]), ErrExists)
	if target.digest(kind, "") != want {
		t.Error("the key changed")
	}
	target.remove(kind, "")
	noError(t, target.load(kind, chunks...))
	target.remove(kind, "")
	requireError(t, target.load(kind, chunks[last]), ErrNoLoad)
}

func TestLoadChecksTheLimitFirst(t *testing.T) {
	chunks := filled(t).dump(filters.KindBloom, func() {})
	target := openWith(t, Options{MaxFilterBytes: 4096})
	if _, ok := errors.AsType[*filters.SizeError](target.load(filters.KindBloom, chunks[0])); !ok || target.loads.open != 0 {
		t.Error("a dump over the limit was let in")
	}
}

func TestTransfersAreBoundedAndEndWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const kind = filters.KindBloom
		db, target := openWith(t, Options{}), openWith(t, Options{})
		db.add(kind, "", numbered("item", 1))
		chunks := db.dump(kind, func() {})
		_, err := db.scan(kind, chunks[0].iterator)
		requireError(t, err, ErrStaleIterator)
		_, err = filled(t).scan(kind, chunks[1].iterator)
		requireError(t, err, ErrStaleIterator)

		var first chunk
		for range DefaultMaxTransfers {
			first, err = db.scan(kind, 0)
			noError(t, err)
		}
		_, err = db.scan(kind, 0)
		requireError(t, err, ErrTooManyTransfers)
		noError(t, target.load(kind, chunks[0]))

		time.Sleep(DefaultTransferTimeout + time.Second)
		_, err = db.scan(kind, first.iterator)
		requireError(t, err, ErrStaleIterator)
		requireError(t, target.load(kind, chunks[1]), ErrNoLoad)

		db.remove(kind, "")
		db.reserveBloom("", 15e6)
		for err = nil; err == nil; {
			_, err = db.scan(kind, 0)
		}
		if requireError(t, err, ErrTooManyTransfers); db.dumps.bytes > minTransferBudget || db.dumps.open < 16 {
			t.Errorf("%d open dumps may take %d bytes", db.dumps.open, db.dumps.bytes)
		}
	})
}

func TestImportIsSyncedWhateverTheDurability(t *testing.T) {
	const kind = filters.KindCuckoo
	source, fs := filled(t), vfs.NewCrashableMem()
	target := openWith(t, Options{FS: fs, Dir: dataDir, Durability: EverySec})
	noError(t, target.load(kind, source.dump(kind, func() {})...))
	if afterPowerLoss(t, fs).digest(kind, "") != source.digest(kind, "") {
		t.Error("the import was lost")
	}
}
