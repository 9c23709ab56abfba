package engine

import (
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
)

// tableBytes is a filesystem that counts what is read of the store's tables.
type tableBytes struct {
	vfs.FS
	read *atomic.Int64
}

type countedFile struct {
	vfs.File
	read *atomic.Int64
}

func (fs tableBytes) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, opts...)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	return countedFile{file, fs.read}, nil
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func TestHugeKeysCostOnlyWhatIsAskedOfThem(t *testing.T) {
	const members, little = 200_000, 1 << 20
	fs, text := tableBytes{vfs.NewMem(), new(atomic.Int64)}, noise(8<<20+5)
	set, moved, copied, long := []byte("set"), []byte("moved"), []byte("copied"), []byte("long")
	db := hybridWith(t, Options{FS: fs}, func(db testDB) {
		db.addMembers("set", numbered(string(noise(30)), members))
		db.store("long", text)
		db.add(filters.KindBloom, "", numbered("item", 100))
		db.everything(func(tx *Tx) {
			for i, name := range numbered("key", 50_000) {
				noError(t, tx.Set(name, text[i*100:][:100], endOfTime/2))
			}
		})
		fs.read.Store(0)
	})
	db.requirePresent(filters.KindBloom, "", numbered("item", 100))
	if db.resident() != 0 || db.Len() != 50_003 {
		t.Fatalf("it started with %d of %d keys in memory", db.resident(), db.Len())
	}
	db.everything(func(tx *Tx) {
		added, addErr := tx.SetAdd(set, [][]byte{[]byte("new"), numbered(string(noise(30)), 1)[0]})
		if !added[0] || added[1] {
			t.Errorf("got %v", added)
		}
		_, renameErr := tx.Rename(set, moved, false)
		_, copyErr := tx.Copy(moved, 0, copied, false)
		popErr := tx.SetPop(moved, 2, func([]byte) {})
		length, appendErr := tx.Append(long, []byte("more"))
		fields, err := tx.Fields(copied, Set)
		noError(t, errors.Join(addErr, renameErr, copyErr, popErr, appendErr, err))
		if !tx.Expire(moved, endOfTime/2) || !tx.Delete(moved) || fields.Len() != members+1 || length != len(text)+4 {
			t.Errorf("got %d members and %d bytes", fields.Len(), length)
		}
	})
	if read, held := fs.read.Load(), db.Memory().Noted()-db.StorageStatus().CacheBytes; read > little || held > little {
		t.Errorf("that read %d bytes, and holds %d", read, held)
	}
	want := db.contents()
	noError(t, db.Close())
	if got := openOn(t, fs).contents(); !maps.Equal(got, want) || got[KeyName{0, "copied"}].Length != members+1 {
		t.Error("the keys differ with all in memory")
	}
}

func TestReplayOfOverwritesAndNewMembersReadsNoData(t *testing.T) {
	disk, names := simdisk.New(), numbered("key", 20_000)
	db := hybridWith(t, Options{FS: disk}, func(db testDB) {
		db.addMembers("set", names)
		db.everything(func(tx *Tx) {
			for _, name := range names {
				noError(t, tx.Set(name, noise(200), Never))
			}
		})
	})
	db.addMembers("set", numbered("new", 20_000))
	for _, name := range names[:2000] {
		db.store(string(name), nil)
	}
	restarted := openWith(t, Options{FS: disk.Killed(), Dir: dataDir, Storage: Hybrid})
	if misses := restarted.StorageStatus().CacheMisses; misses > 50 || !maps.Equal(restarted.contents(), db.contents()) {
		t.Errorf("it read %d blocks, or the keys differ", misses)
	}
}

func TestPopsStepOverLittleThatIsDeleted(t *testing.T) {
	const members = 20_000
	key, popped := []byte("set"), map[string]bool{}
	db := hybridWith(t, Options{FS: vfs.NewMem()}, func(db testDB) { db.addMembers("set", numbered("old", members)) })
	db.everything(func(tx *Tx) {
		pop := func() { noError(t, tx.SetPop(key, 1, func(member []byte) { popped[string(member)] = true })) }
		for range members - 10 {
			pop()
		}
		for _, member := range numbered("new", 1000) {
			_, err := tx.SetAdd(key, [][]byte{member, member})
			noError(t, err)
			pop()
		}
		if changes := tx.find(key).o.storedFields().changes.Len(); len(popped) != members+990 || changes > members+10 {
			t.Errorf("%d members were popped, which left %d changes", len(popped), changes)
		}
	})
	// A walk for each pop would take some millions.
	if status := db.StorageStatus(); status.CacheHits+status.CacheMisses > 5*members {
		t.Errorf("that took %+v", status)
	}
}

func TestChangesStayWithinTheirBudget(t *testing.T) {
	const cache = 2 << 20
	db := openWith(t, Options{FS: vfs.NewMem(), Dir: dataDir, Storage: Hybrid, CacheBytes: cache})
	names, value := numbered("key", 20_000), noise(200)
	for what, change := range []func(tx *Tx, name []byte) error{
		func(tx *Tx, name []byte) error { return tx.Set(name, value, Never) },
		func(tx *Tx, name []byte) error { _, err := tx.HashSet(nil, [][]byte{name, value}); return err },
		func(tx *Tx, _ []byte) error { _, err := tx.Append([]byte("long"), value); return err },
		func(tx *Tx, name []byte) error { tx.Expire(name, endOfTime/2); return nil },
		func(tx *Tx, name []byte) error { tx.Delete(name); return nil },
	} {
		before := db.CheckpointStatus().Written
		for _, name := range names {
			noError(t, db.Do(Write, [][]byte{name, nil, []byte("long")}, func(tx *Tx) error { return change(tx, name) }))
			if held := db.Memory().Noted() - db.StorageStatus().CacheBytes; held > cache {
				t.Fatalf("change %d: memory holds %d bytes", what, held)
			}
		}
		if db.CheckpointStatus().Written < before+2 {
			t.Errorf("change %d brought no checkpoints", what)
		}
	}
	if noError(t, db.Checkpoint()); db.resident() != 0 || db.StorageStatus().ChangedBytes != 0 || db.Len() != 2 {
		t.Errorf("%d of %d keys stayed in memory", db.resident(), db.Len())
	}
}
