package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// layout is the parts of a data directory.
type layout struct {
	root  string
	log   wal.Options
	store store.Options
}

const (
	lockName = "LOCK"
	// The stamp is an empty file. It says that the directory has held data, and in which layout.
	stampPrefix = "ffkv-format-"
	stampName   = stampPrefix + "1"
)

func layoutOf(o Options) layout {
	usage, _ := o.FS.GetDiskUsage(o.Dir) // An error leaves zeros.
	size := cmp.Or(usage.TotalBytes, math.MaxInt64)
	if o.Storage != Hybrid {
		o.CacheBytes = 0
	}
	return layout{
		o.Dir,
		wal.Options{
			FS: o.FS, Dir: o.FS.PathJoin(o.Dir, "wal"), Deferred: o.Durability == EverySec,
			SegmentSize: int64(min(o.CheckpointWALBytes/4, DefaultCheckpointWALBytes/4, size/32)),
		},
		store.Options{
			FS: o.FS, Dir: o.FS.PathJoin(o.Dir, "checkpoint"), Logger: o.Logger.Named("pebble"), OnFatal: o.OnFatal,
			MinFree: cmp.Or(o.MinFreeDisk, min(defaultMinFreeDisk, size/8)), CacheBytes: o.CacheBytes, MaxOpenTables: o.MaxOpenTables,
		},
	}
}

func (l layout) isEmpty() bool {
	stamped, err := l.readStamp()
	return !stamped && err == nil && missing(l.log.FS, l.log.Dir) && missing(l.store.FS, l.store.Dir)
}

func (l layout) stampPath() string { return l.log.FS.PathJoin(l.root, stampName) }

func (l layout) readStamp() (stamped bool, err error) {
	names, err := l.log.FS.List(l.root)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	for _, name := range names {
		if version, ok := strings.CutPrefix(name, stampPrefix); ok && name != stampName {
			return true, fmt.Errorf("%s: format version %q needs a newer ffkv; nothing was changed", l.log.FS.PathJoin(l.root, name), version)
		}
	}
	return slices.Contains(names, stampName), err
}

func (l layout) stamp() error {
	if err := syncPath(l.log.FS, l.root); err != nil {
		return err
	}
	file, err := l.log.FS.Create(l.stampPath(), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), wal.SyncDir(l.log.FS, l.root))
}

func lockDir(files vfs.FS, dir string) (io.Closer, error) {
	if err := makeDir(files, dir); err != nil {
		return nil, err
	}
	lock, err := files.Lock(files.PathJoin(dir, lockName))
	// Failing to open the lock file is a PathError; failing to lock it is not.
	if opening := new(fs.PathError); err != nil && !errors.As(err, &opening) {
		return nil, lockedError(dir, err)
	}
	return lock, err
}

func lockedError(dir string, cause error) error {
	return fmt.Errorf("data directory %s is %w (%w)", dir, ErrLocked, cause)
}

func missing(files vfs.FS, path string) bool {
	_, err := files.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// makeDir makes a directory and its missing parents, private to their owner. Its
// entry is durable afterwards, even if someone else has only just made it.
func makeDir(files vfs.FS, dir string) error {
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncEntry(files, files.PathJoin(dir))
}

func syncEntry(files vfs.FS, path string) error {
	// A service may be given a directory whose parent it cannot read, or that is on a read-only filesystem.
	err := wal.SyncDir(files, files.PathDir(path))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
		return nil
	}
	return err
}

// syncPath makes every entry on the way to a directory durable. An earlier start may have made some, and died.
func syncPath(files vfs.FS, dir string) (err error) {
	for dir = files.PathJoin(dir); files.PathDir(dir) != dir && err == nil; dir = files.PathDir(dir) {
		err = syncEntry(files, dir)
	}
	return err
}
