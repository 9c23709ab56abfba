package engine

import (
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
)

// duringCheckpoints has the next checkpoint call meanwhile twice: after its cut, and after its commit.
func duringCheckpoints(fs vfs.FS, meanwhile *atomic.Pointer[func(committed bool)]) vfs.FS {
	return watched(fs, func(op errorfs.Op) error {
		if fn := meanwhile.Load(); fn != nil && op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, "incoming/0.sst") {
			(*fn)(false)
		} else if fn != nil && op.Kind == errorfs.OpRemoveAll {
			meanwhile.Store(nil)
			(*fn)(true)
		}
		return nil
	})
}

func TestCopiesOfCopiesStayRightAndShallow(t *testing.T) {
	var meanwhile atomic.Pointer[func(bool)]
	live, next, members := []byte("live"), []byte("next"), numbered("member", 1000)
	db := hybridWith(t, Options{FS: duringCheckpoints(vfs.NewMem(), &meanwhile)}, func(db testDB) { db.addMembers("live", members[:500]) })
	count := 500
	step := func(bool) {
		for range 20 {
			db.everything(func(tx *Tx) {
				_, copyErr := tx.Copy(live, 0, next, true)
				_, addErr := tx.SetAdd(next, members[count:][:1])
				_, err := tx.Rename(next, live, true)
				noError(t, errors.Join(copyErr, addErr, err))
				count++
				seen, set := 0, tx.find(live).o.storedFields()
				if tx.fields(tx.find(live)).Each(func(_, _ []byte) { seen++ }); seen != count || len(set.frozen) > 1 || len(set.origins) > 2 {
					t.Fatalf("%d of %d members are in %d layers over %d origins", seen, count, len(set.frozen), len(set.origins))
				}
			})
		}
	}
	for range 5 {
		step(false)
		meanwhile.Store(&step)
		noError(t, db.Checkpoint())
	}
}

func TestACopyLosesAMemberThatItsSourceIsBeingStoredWith(t *testing.T) {
	var meanwhile atomic.Pointer[func(bool)]
	copied, fresh := []byte("copy"), numbered("fresh", 1)
	db := hybridWith(t, Options{FS: duringCheckpoints(vfs.NewMem(), &meanwhile)}, func(db testDB) { db.addMembers("set", numbered("old", 500)) })
	db.addMembers("set", fresh)
	meanwhile.Store(new(func(committed bool) {
		db.everything(func(tx *Tx) {
			_, copyErr := tx.Copy([]byte("set"), 0, copied, false)
			removed, err := tx.RemoveFields(copied, Set, fresh)
			if noError(t, errors.Join(copyErr, err)); removed[0] == committed {
				t.Errorf("once committed is %v, the copy has the member: %v", committed, removed[0])
			}
		})
	}))
	noError(t, db.Checkpoint())
}

func TestABackupThatStartsDuringACheckpointHasWhatThatTook(t *testing.T) {
	var meanwhile atomic.Pointer[func(bool)]
	db := hybridWith(t, Options{FS: duringCheckpoints(vfs.NewMem(), &meanwhile)}, func(db testDB) { db.addMembers("set", numbered("old", 500)) })
	db.addMembers("set", numbered("before the cut", 5))
	s := db.NewSession()
	meanwhile.Store(new(func(committed bool) {
		if !committed {
			db.addMembers("set", numbered("after it", 5))
			noError(t, startExport(s, ExportOptions{}))
		}
	}))
	noError(t, db.Checkpoint())
	var pages [][]byte
	for len(pages) == 0 || pages[len(pages)-1] != nil {
		page, err := s.ExportPage(nil)
		pages = append(pages, page)
		noError(t, err)
	}
	if got, err := describePages(pages); err != nil || !maps.Equal(got, db.contents()) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCopiesNeedRoomOnTheDisk(t *testing.T) {
	withEachStorage(t, func(t *testing.T, storage Storage) {
		disk := simdisk.New()
		db := openWith(t, Options{FS: disk, Dir: dataDir, Storage: storage, MinFreeDisk: 1 << 20, CheckpointWALBytes: 32 << 20})
		db.everything(func(tx *Tx) {
			_, err := tx.HashSet(nil, [][]byte{nil, noise(4 << 20)})
			noError(t, err)
		})
		noError(t, db.Checkpoint())
		usage, _ := disk.GetDiskUsage("") // It never fails.
		disk.SetCapacity(int64(usage.UsedBytes) + 7<<20)
		db.everything(func(tx *Tx) {
			_, first := tx.Copy(nil, 1, nil, false)
			_, second := tx.Copy(nil, 2, nil, false)
			noError(t, first)
			requireError(t, second, ErrDiskFull)
		})
	})
}
