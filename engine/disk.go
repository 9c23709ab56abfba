package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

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
	dir := layoutOf(e.opts)
	dir.log.OnFailure = func(err error) { e.failed <- err }
	if e.opts.MustExist && dir.isEmpty() {
		return fmt.Errorf("%s: %w", e.opts.Dir, ErrNoData)
	}
	d := &disk{wake: make(chan struct{}, 1)}
	if d.lock, err = lockDir(e.opts.FS, e.opts.Dir); err != nil {
		return err
	}
	if err := e.recover(d, dir); err != nil {
		return errors.Join(err, d.close())
	}
	d.due.Store(uint64(d.checkpointed) + e.opts.CheckpointWALBytes)
	e.disk = d
	e.background.Go(e.checkpointInBackground)
	return nil
}

// readDisk fills the keyspace from the checkpoint, whose mark is nil if there is
// none, and then in the given epoch from the log. It changes no file.
func (e *Engine) readDisk(dir layout, epoch uint32) (*store.Mark, *wal.Recovered, error) {
	replay := e.newApplier()
	defer replay.finish()
	restored := newRestorer(&replay.tx)
	if err := store.Load(dir.store, restored); err != nil {
		return nil, nil, err
	}
	e.epoch = epoch
	recovered, err := wal.Replay(dir.log, wal.Position(cmp.Or(restored.mark, new(store.Mark)).Position), replay.apply)
	return restored.mark, recovered, err
}

// recover reads and checks everything before it changes anything.
func (e *Engine) recover(d *disk, dir layout) error {
	started, empty := time.Now(), e.mark(0)
	stored, recovered, err := e.readDisk(dir, 1)
	// The log is made before the store, so a store without one has lost it.
	if errors.Is(err, wal.ErrNoLog) && missing(dir.store.FS, dir.store.Dir) {
		if err = makeDir(dir.log.FS, dir.log.Dir); err == nil {
			recovered, err = wal.Create(dir.log)
		}
	}
	if err != nil {
		return err
	}
	mark := cmp.Or(stored, &empty)
	d.checkpointed = wal.Position(mark.Position)

	if d.log, err = recovered.Open(); err != nil {
		return err
	}
	if recovered.TornBytes > 0 {
		e.opts.Logger.Warn("dropped the unsynced tail of the log", "bytes", recovered.TornBytes)
	}
	if err := makeDir(dir.store.FS, dir.store.Dir); err != nil {
		return err
	}
	if d.store, err = store.Open(dir.store, *mark); err != nil {
		return err
	}
	if stored == nil {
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
