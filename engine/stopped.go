package engine

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/snapshot/store"
)

// OpenCopy returns an engine that stores nothing, and starts with a copy of the keys in opts.Dir. It checks
// every checksum there, and changes no file. With hybrid storage, it keeps servers out until it is closed.
func OpenCopy(opts Options) (*Engine, error) {
	return openStopped(opts, func(e *Engine, dir layout) error {
		if err := store.Verify(dir.store); err != nil {
			return err
		}
		_, recovered, err := e.readDisk(dir, 0)
		if err == nil && recovered.TornBytes > 0 {
			e.opts.Logger.Warn("the log has an unsynced tail, which the next start drops", "bytes", recovered.TornBytes)
		}
		return err
	})
}

// openStopped keeps servers out of the directory while fill reads it.
func openStopped(opts Options, fill func(*Engine, layout) error) (*Engine, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	opts = opts.withDefaults()
	files, path := opts.FS, opts.Dir
	opts.FS = store.Lockless{FS: files}
	dir := layoutOf(opts)
	if dir.isEmpty() {
		return nil, fmt.Errorf("%s: %w", path, ErrNoData)
	}
	if _, err := dir.readStamp(); err != nil {
		return nil, err
	}
	unlock, err := shareDir(files, path)
	if err != nil {
		return nil, err
	}
	opts.Dir = ""
	return open(opts, func(e *Engine) error {
		err := fill(e, dir)
		switch {
		case e.tier == nil:
			_ = unlock() // It is open only for reading.
		case err == nil:
			e.tier.unlock = unlock
		default:
			err = errors.Join(err, e.tier.store.Close(), unlock())
		}
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, ErrUnreadable) {
			return fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
		return err
	})
}

func shareDir(files vfs.FS, path string) (unlock func() error, err error) {
	lock, err := files.Open(files.PathJoin(path, lockName))
	if errors.Is(err, fs.ErrNotExist) {
		return func() error { return nil }, nil
	} else if err != nil {
		return nil, err
	}
	if err := lockShared(lock); err != nil {
		return nil, errors.Join(lockedError(path, err), lock.Close())
	}
	return lock.Close, nil
}
