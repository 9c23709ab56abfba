package wal

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func requireDamage(t *testing.T, fs vfs.FS, from Position, path string) {
	t.Helper()
	_, _, err := replay(options(fs), from)
	if damage := new(DamageError); !errors.As(err, &damage) || !strings.HasSuffix(damage.Path, path) {
		t.Fatalf("want damage in %s, got %v", path, err)
	}
}

// edited returns a copy of fs in which one file is what edit makes of it.
func edited(t *testing.T, fs *vfs.MemFS, path string, edit func([]byte) []byte) *vfs.MemFS {
	t.Helper()
	info, err := fs.Stat(path)
	noError(t, err)
	data := make([]byte, info.Size())
	noError(t, readFile(fs, path, data))
	clone := fs.CrashClone(vfs.CrashCloneCfg{})
	file, err := clone.Create(path, writeCategory)
	noError(t, err)
	_, err = file.Write(edit(data))
	noError(t, errors.Join(err, syncAndClose(file), SyncDir(clone, "/")))
	return clone
}

func flipAt(offset int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[offset] ^= 4
		return data
	}
}

func flipIn(record string) func([]byte) []byte {
	return func(data []byte) []byte { return flipAt(bytes.Index(data, []byte(record)))(data) }
}

func TestEveryByteOfASealedLogIsChecked(t *testing.T) {
	fs := newFS(t)
	l, _ := open(t, options(fs))
	commit(t, l, "first", "second")
	used := l.segment.offset
	noError(t, l.Close())
	for offset := range int(used) {
		requireDamage(t, edited(t, fs, "/000001.log", flipAt(offset)), 0, "000001.log")
	}
}

func TestOnlyTheLastGroupPassesForATornTail(t *testing.T) {
	fs := newFS(t)
	l, _ := open(t, options(fs))
	commit(t, l, "first", "second", "third")
	requireDamage(t, edited(t, fs, "/000001.log", flipIn("second")), 0, "000001.log")
	got, r, err := replay(options(edited(t, fs, "/000001.log", flipIn("third"))), 0)
	if noError(t, err); !slices.Equal(got, []string{"first", "second"}) || r.TornBytes == 0 {
		t.Errorf("got %q and %d torn bytes", got, r.TornBytes)
	}
}

func TestSyncedGroupsOfADeferredLogAreNoTornTail(t *testing.T) {
	fs := newFS(t)
	opts := options(fs)
	opts.Deferred = true
	l, _ := open(t, opts)
	commit(t, l, "first", "second")
	noError(t, l.Sync())
	requireDamage(t, edited(t, fs, "/000001.log", flipIn("first")), 0, "000001.log")
	noError(t, l.Close())
}

func TestFramesBeyondADroppedTailNeverComeBack(t *testing.T) {
	fs := newFS(t)
	l, _ := open(t, options(fs))
	commit(t, l, "kept")
	noError(t, l.Sync()) // Or the next start would write a frame of its own, and shift those that follow.
	for _, record := range []string{"torn", "late"} {
		noError(t, l.writeFrame(append(append(make([]byte, frameHeaderSize), 4), record...)))
	}
	noError(t, l.syncWritten())
	torn := edited(t, fs, "/000001.log", flipIn("torn"))
	l, _ = open(t, options(torn))
	l.segment.prefilled = l.segment.size // Prefilling would hide a missing erase.
	commit(t, l, "next")
	requireRecords(t, torn, 0, []string{"kept", "next"})
}

func TestMissingOrShortenedSegmentIsDamage(t *testing.T) {
	fs := newFS(t)
	l, _ := open(t, options(fs))
	commit(t, l, numbered(30, 300)...)
	numbers, err := listSegments(fs, "/")
	if noError(t, err); len(numbers) < 3 {
		t.Fatalf("only segments %v", numbers)
	}
	for _, number := range numbers {
		path := segmentPath(fs, "/", number)
		for _, length := range []int{0, segmentHeaderSize, 100} {
			requireDamage(t, edited(t, fs, path, func(data []byte) []byte { return data[:length] }), 0, path)
		}
		clone := fs.CrashClone(vfs.CrashCloneCfg{})
		noError(t, clone.Remove(path))
		requireDamage(t, clone, 0, path)
	}
}

func TestSparseCopyOnAFullDiskOpensWithoutAWriteAndGoesOnLater(t *testing.T) {
	fs, full := newFS(t), true
	l, _ := open(t, options(fs))
	commit(t, l, "first", "second")
	l, _ = open(t, options(errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full && (op.Kind == errorfs.OpFilePreallocate || op.Kind == errorfs.OpFileWriteAt) {
			return syscall.ENOSPC
		}
		return nil
	}))))
	if l.Reserve(); l.Fits(1, 0) {
		t.Error("a record would fit")
	}
	full = false
	if l.Reserve(); !l.Fits(1, 1) {
		t.Error("no record would fit")
	}
	commit(t, l, "third")
	requireRecords(t, fs.CrashClone(vfs.CrashCloneCfg{}), 0, []string{"first", "second", "third"})
}
