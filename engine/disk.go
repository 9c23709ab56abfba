package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// disk is an open data directory.
type disk struct {
	lock  io.Closer
	log   *wal.Log
	store *store.Store // nil once closed

	checkpointed atomic.Uint64 // the position of the last checkpoint
	// The next starts when the log has grown from begun by the threshold, or by what is affordable.
	begun, affordable          atomic.Int64
	threshold                  int64
	wake, pressed, reclaimable chan struct{}

	storing atomic.Bool // a checkpoint is reading the keys

	looking sync.Mutex
	floor   int64 // of free space
	low     atomic.Bool
	errLow  error
	starved atomic.Int64 // above zero for a while after a refusal
	// promised is the size of the large records that have been admitted, and are yet to be appended.
	promised atomic.Int64
	// copies is the size of the values that have been copied, and are in no checkpoint.
	copies atomic.Int64
}

// unsaved is how much of the log no checkpoint covers.
func (d *disk) unsaved() uint64 {
	checkpointed := d.checkpointed.Load()
	return uint64(d.log.End()) - checkpointed
}

func (d *disk) append(record []byte) wal.Position {
	pos := d.log.Append(record)
	if d.overdue(pos) >= 0 {
		signal(d.wake)
	}
	return pos
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// hasten brings the next checkpoint forward, as if the log had grown by so much.
func (d *disk) hasten(bytes uint64) { d.begun.Add(-int64(bytes)) }

func (e *Engine) openDisk() (err error) {
	if e.opts.MustExist && layoutOf(e.opts).isEmpty() {
		return fmt.Errorf("%s: %w", e.opts.Dir, ErrNoData)
	}
	d := &disk{threshold: int64(e.opts.CheckpointWALBytes), wake: make(chan struct{}, 1), pressed: make(chan struct{}), reclaimable: make(chan struct{}, 1)}
	if d.lock, err = lockDir(e.opts.FS, e.opts.Dir); err != nil {
		return err
	}
	dir := layoutOf(e.opts) // It goes by the size of the filesystem, which needs the directory.
	dir.log.OnFailure, dir.log.OnSync = func(err error) { e.failed <- err }, e.opts.OnSync
	if err := e.recover(d, dir); err != nil {
		return errors.Join(err, d.close())
	}
	d.begun.Store(int64(d.checkpointed.Load()))
	d.setFloor(dir.store.MinFree)
	e.disk = d
	e.lookAtDisk()
	e.background.Go(e.watchPressure)
	e.background.Go(e.checkpointInBackground)
	return nil
}

// readDisk fills the keyspace from the checkpoint, whose mark is nil if there is
// none, and then in the given epoch from the log. It changes no file.
func (e *Engine) readDisk(dir layout, epoch uint32) (*store.Mark, *wal.Recovered, error) {
	replay := e.newApplier()
	defer replay.finish()
	restored := newRestorer(&replay.tx)
	var err error
	if e.opts.Storage == Hybrid {
		err = restored.attach(dir.store)
	} else {
		err = store.Load(dir.store, restored)
	}
	if err != nil {
		return nil, nil, err
	}
	e.epoch = epoch
	recovered, err := wal.Replay(dir.log, wal.Position(cmp.Or(restored.mark, new(store.Mark)).Position), replay.apply)
	if errors.Is(err, wal.ErrGap) {
		err = fmt.Errorf("%w; or else %w", store.WhyOld(dir.store), err)
	}
	return restored.mark, recovered, err
}

// recover reads and checks everything before it changes anything.
func (e *Engine) recover(d *disk, dir layout) error {
	started, empty := time.Now(), e.mark(0)
	stamped, err := dir.readStamp()
	if err != nil {
		return err
	}
	loaded, recovered, err := e.readDisk(dir, 1)
	if e.tier != nil {
		d.store = e.tier.store
	}
	// The log is made first, so a stamp or a store without one has lost it.
	if errors.Is(err, wal.ErrNoLog) && !stamped && missing(dir.store.FS, dir.store.Dir) {
		if err = makeDir(dir.log.FS, dir.log.Dir); err == nil {
			recovered, err = wal.Create(dir.log)
		}
	}
	if err != nil {
		return err
	}
	mark := cmp.Or(loaded, &empty)
	d.checkpointed.Store(mark.Position)
	if d.log, err = recovered.Open(); err != nil {
		return err
	}
	if recovered.TornBytes > 0 {
		e.opts.Logger.Warn("dropped the unsynced tail of the log", "bytes", recovered.TornBytes)
	}
	if !stamped {
		if err := dir.stamp(); err != nil {
			return err
		}
	}
	if d.store == nil {
		d.store = store.New(dir.store, *mark)
	}
	if err := d.openStore(dir, *mark, loaded == nil); wal.NoSpace(err) {
		e.opts.Logger.Warn("there is no space to open the checkpoint store, so the first checkpoint will", "error", err)
	} else if err != nil {
		return err
	}
	e.opts.Logger.Info("opened data directory", "dir", e.opts.Dir, "storage", e.opts.Storage.String(), "keys", e.Len(),
		"replayed_bytes", d.unsaved(), "took", time.Since(started).Round(time.Millisecond).String())
	return nil
}

func (d *disk) openStore(dir layout, mark store.Mark, empty bool) (err error) {
	if err = makeDir(dir.store.FS, dir.store.Dir); err == nil {
		err = d.store.Open()
	}
	if err == nil && empty {
		// An empty checkpoint fixes the seed, so that a scan can go on after a crash.
		err = d.store.Write(mark, func(*store.Checkpoint, int) error { return nil })
	}
	if err != nil {
		return err
	}
	return d.log.Discard(wal.Position(mark.Position))
}

func (e *Engine) closeDisk() error {
	d := e.disk
	e.checkpointing.Lock()
	defer e.checkpointing.Unlock()
	if err := e.checkpoint(); err != nil {
		_ = d.close() // It would repeat a failure of the log.
		return err
	}
	for d.store.Reclaim(store.Usual) { // The next start would not know what is dead.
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
