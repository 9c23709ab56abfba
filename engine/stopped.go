package engine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/snapshot/store"
)

// OpenCopy returns an engine that stores nothing, and starts with a copy of the
// keys in opts.Dir. It checks every checksum there, and changes no file.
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
	opts = opts.withDefaults()
	files, path := opts.FS, opts.Dir
	opts.FS = lockless{files}
	dir := layoutOf(opts)
	if dir.isEmpty() {
		return nil, fmt.Errorf("%s: %w", path, ErrNoData)
	}
	if _, err := dir.readStamp(); err != nil {
		return nil, err
	}
	lock, err := files.Open(files.PathJoin(path, lockName))
	if err == nil {
		defer lock.Close() //nolint:errcheck // It is open only for reading.
		if err := lockShared(lock); err != nil {
			return nil, lockedError(path, err)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	opts.Dir = ""
	return open(opts, func(e *Engine) error {
		err := fill(e, dir)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
		return err
	})
}

// lockless keeps Pebble from writing its lock file, which it does even to read.
type lockless struct{ vfs.FS }

func (lockless) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
