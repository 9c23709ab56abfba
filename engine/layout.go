package engine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// layout is the parts of a data directory.
type layout struct {
	log   wal.Options
	store store.Options
}

const lockName = "LOCK"

func layoutOf(o Options) layout {
	return layout{
		wal.Options{
			FS: o.FS, Dir: o.FS.PathJoin(o.Dir, "wal"), Deferred: o.Durability == EverySec,
			SegmentSize: int64(min(o.CheckpointWALBytes, DefaultCheckpointWALBytes) / 4),
		},
		store.Options{FS: o.FS, Dir: o.FS.PathJoin(o.Dir, "checkpoint"), Logger: o.Logger.Named("pebble"), OnFatal: o.OnFatal},
	}
}

func (l layout) isEmpty() bool {
	return missing(l.log.FS, l.log.Dir) && missing(l.store.FS, l.store.Dir)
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

// makeDir makes a directory and its missing parents, private to their owner.
// It is durable afterwards, even if someone else has only just made it.
func makeDir(files vfs.FS, dir string) error {
	parent := files.PathDir(files.PathJoin(dir))
	if parent != dir && missing(files, parent) {
		if err := makeDir(files, parent); err != nil {
			return err
		}
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A service may be given a directory whose parent it cannot read.
	if err := wal.SyncDir(files, parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
