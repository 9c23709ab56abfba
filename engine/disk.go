package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// disk is an open data directory.
type disk struct {
	lock  io.Closer
	log   *wal.Log
	store *store.Store

	checkpointed wal.Position  // guarded by the engine's checkpointing
	due          atomic.Uint64 // the position that starts the next checkpoint
	wake         chan struct{}
}

func (d *disk) append(record []byte) wal.Position {
	pos := d.log.Append(record)
	if uint64(pos) >= d.due.Load() {
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}
	return pos
}

// hasten brings the next checkpoint forward, as if the log had grown by so much.
func (d *disk) hasten(bytes uint64) {
	for due := d.due.Load(); !d.due.CompareAndSwap(due, due-min(due, bytes)); {
		due = d.due.Load()
	}
}

func (e *Engine) openDisk() (err error) {
	files, dir := e.opts.FS, e.opts.Dir
	logOpts := wal.Options{
		FS: files, Dir: files.PathJoin(dir, "wal"), Deferred: e.opts.Durability == EverySec,
		SegmentSize: int64(min(e.opts.CheckpointWALBytes, DefaultCheckpointWALBytes) / 4),
		OnFailure:   func(err error) { e.failed <- err },
	}
	storeOpts := store.Options{
		FS: files, Dir: files.PathJoin(dir, "checkpoint"), Logger: e.opts.Logger.Named("pebble"), OnFatal: e.opts.OnFatal,
	}
	if e.opts.MustExist && missing(files, logOpts.Dir) && missing(files, storeOpts.Dir) {
		return fmt.Errorf("%s: %w", dir, ErrNoData)
	}
	d := &disk{wake: make(chan struct{}, 1)}
	if d.lock, err = lockDir(files, dir); err != nil {
		return err
	}
	if err := e.recover(d, logOpts, storeOpts); err != nil {
		return errors.Join(err, d.close())
	}
	d.due.Store(uint64(d.checkpointed) + e.opts.CheckpointWALBytes)
	e.disk = d
	e.background.Go(e.checkpointInBackground)
	return nil
}

// recover reads and checks everything before it changes anything.
func (e *Engine) recover(d *disk, logOpts wal.Options, storeOpts store.Options) error {
	started := time.Now()
	replay := e.newApplier()
	defer replay.finish()
	restored := restorer{tx: &replay.tx, waiting: map[uint64]*object{}}
	if err := store.Load(storeOpts, &restored); err != nil {
		return err
	}
	mark := cmp.Or(restored.mark, new(e.mark(0)))
	e.epoch, d.checkpointed = 1, wal.Position(mark.Position)

	recovered, err := wal.Replay(logOpts, d.checkpointed, replay.apply)
	// The log is made before the store, so a store without one has lost it.
	if errors.Is(err, wal.ErrNoLog) && missing(storeOpts.FS, storeOpts.Dir) {
		if err = makeDir(logOpts.FS, logOpts.Dir); err == nil {
			recovered, err = wal.Create(logOpts)
		}
	}
	if err != nil {
		return err
	}

	replay.tx.recount.commit(&e.counters)
	if d.log, err = recovered.Open(); err != nil {
		return err
	}
	if recovered.TornBytes > 0 {
		e.opts.Logger.Warn("dropped the unsynced tail of the log", "bytes", recovered.TornBytes)
	}
	if err := makeDir(storeOpts.FS, storeOpts.Dir); err != nil {
		return err
	}
	if d.store, err = store.Open(storeOpts, *mark); err != nil {
		return err
	}
	if restored.mark == nil {
		// An empty checkpoint fixes the seed, so that a scan can go on after a crash.
		if err := d.store.Write(*mark, func(*store.Checkpoint, int) error { return nil }); err != nil {
			return err
		}
	}
	e.opts.Logger.Info("opened data directory", "dir", e.opts.Dir, "keys", e.Len(),
		"replayed_bytes", uint64(recovered.End-d.checkpointed), "took", time.Since(started).Round(time.Millisecond))
	return d.log.Discard(d.checkpointed)
}

func (e *Engine) closeDisk() error {
	d := e.disk
	e.checkpointing.Lock()
	defer e.checkpointing.Unlock()
	if err := e.checkpoint(); err != nil {
		_ = d.close() // It would repeat a failure of the log.
		return err
	}
	return d.close()
}

func (d *disk) close() (err error) {
	if d.log != nil {
		err = d.log.Close()
	}
	if d.store != nil {
		err = errors.Join(err, d.store.Close())
		d.store = nil
	}
	return errors.Join(err, d.lock.Close())
}

func lockDir(files vfs.FS, dir string) (io.Closer, error) {
	if err := makeDir(files, dir); err != nil {
		return nil, err
	}
	lock, err := files.Lock(files.PathJoin(dir, "LOCK"))
	// Failing to open the lock file is a PathError; failing to lock it is not.
	if opening := new(fs.PathError); err != nil && !errors.As(err, &opening) {
		return nil, fmt.Errorf("data directory %s is %w (%w)", dir, ErrLocked, err)
	}
	return lock, err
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
