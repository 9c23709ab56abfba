package engine

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/ffkv/ffkv/snapshot/store"
)

// tier is the checkpoint store as hybrid storage reads it. A string, hash or set is in memory from its
// first change until a checkpoint has it. Memory hides the store meanwhile, so a key that is not in
// memory is the same in the last checkpoint and in one that is just being committed.
type tier struct {
	store   *store.Store
	version atomic.Pointer[storeVersion]
	unlock  func() error // the directory, if the engine only reads it

	// A checkpoint is due when the changes take budget bytes. At the cut, they become storing.
	budget           int64
	changed, storing atomic.Int64
	backlog          atomic.Int64 // of [store.Usage]

	logger     hclog.Logger
	complaints rate.Sometimes // of reads that fail
}

// storeVersion is a checkpoint that has been committed.
type storeVersion struct {
	store.Mark
	number uint32
	// swept is the first timer that may be of a key that is yet to expire, or nil.
	swept [allDatabases]atomic.Pointer[store.Timer]
}

func (e *Engine) newTier(s *store.Store, mark store.Mark) *tier {
	t := &tier{store: s, budget: int64(max(e.opts.CacheBytes/4, 2)), logger: e.opts.Logger, complaints: rate.Sometimes{Interval: time.Second}}
	t.version.Store(&storeVersion{Mark: mark})
	return t
}

// mayHold reports whether a checkpoint may have keys of a database as it is now. It needs a shard.
func (e *Engine) mayHold(v *storeVersion, db int) bool {
	return v.Census[db].Keys > 0 && v.Generations[db] == e.generations[db]
}

func (t *tier) read(fn func(*store.Reader) error) error { return t.explain(t.store.Read(fn)) }

func (t *tier) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrClosed):
		return ErrClosed
	}
	t.complaints.Do(func() {
		t.logger.Error("cannot read a key from the checkpoint store; see docs/recovery.md", "error", err)
	})
	return fmt.Errorf("%w: %w", ErrUnreadable, err)
}

// askToSettle starts a checkpoint if the changes have used their budget, and none is under way.
func (e *Engine) askToSettle() {
	if t := e.tier; t.changed.Load()+t.storing.Load() >= t.budget {
		signal(e.disk.pressed)
	}
}

func (e *Engine) lookAtTier() {
	usage := e.tier.store.Usage()
	e.memory.SetCache(usage.CacheBytes)
	e.tier.backlog.Store(int64(usage.Backlog))
	e.askToSettle()
}

// StorageStatus is how hybrid storage is doing.
type StorageStatus struct {
	store.Usage
	// ChangedBytes is about how much memory the changes take that no checkpoint has.
	ChangedBytes int64
}

// StorageStatus is zero unless storage is hybrid. It may be called within a Run.
func (e *Engine) StorageStatus() StorageStatus {
	if e.tier == nil {
		return StorageStatus{}
	}
	return StorageStatus{e.tier.store.Usage(), e.tier.changed.Load() + e.tier.storing.Load()}
}
