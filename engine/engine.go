// Package engine is ffkv as a Go library: a keyspace of filters, strings, hashes
// and sets, with a write-ahead log and checkpoints behind it.
//
// # Use
//
// [Open] a data directory, and Close it when you are done; one process has it at a
// time. [Engine.Bloom] and [Engine.Cuckoo] name a filter, to add and check items one
// by one. A change is durable when its call returns.
//
// # Transactions
//
// [Engine.Do] locks the declared keys, runs a function on a [Tx], and logs what that
// changed as one atomic record. A Tx has every type of value, and takes items in
// batches, which share one sync of the log.
//
// A [Session] splits Do into [Session.Run] and [Session.Wait], so that many runs can
// wait once. Their results may be shown to others only after the wait.
//
// # Storage
//
// All keys are in memory, unless [Options.Storage] is [Hybrid]. Then strings, hashes and
// sets are read from the disk, and a Run fails with [ErrUnreadable] where that does.
package engine

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/engine/memory"
)

// Errors that callers may want to tell apart.
var (
	ErrNotFound   = errors.New("not found")
	ErrExists     = errors.New("item exists")
	ErrWrongType  = errors.New("the key holds another type")
	ErrNoDatabase = errors.New("DB index is out of range")
	ErrClosed     = errors.New("the engine is closed")
	ErrVolatile   = errors.New("there is no data directory to checkpoint into")
	ErrLocked     = errors.New("in use by another ffkv process")
	ErrUnreadable = errors.New("cannot read the data directory")
	ErrNoData     = errors.New("not an ffkv data directory")
	ErrDoesNotFit = errors.New("the data does not fit in memory")
)

// Engine is an open keyspace. Its methods may be called concurrently.
type Engine struct {
	keyspace // comes first, which aligns its shards
	opts     Options
	steady   steadyClock
	nextID   atomic.Uint64 // of a body
	expired  atomic.Uint64
	refused  atomic.Uint64 // items, by filters
	watchers watchers
	memory   *memory.Gauge

	disk   *disk // nil without a data directory
	tier   *tier // nil unless storage is hybrid
	claims claims
	failed chan error
	// restoring keeps clients out. It changes only while every shard is locked.
	restoring atomic.Bool
	abandoned abandoned

	// checkpointing lets one checkpoint run at a time.
	checkpointing sync.Mutex
	// importing is shared by the calls of loads and imports, so that no cut falls between an
	// import's records. It is taken before any lease or key.
	importing sync.RWMutex
	statusMu  sync.Mutex
	status    CheckpointStatus

	dumps   leases[int64, *dump]
	loads   leases[KeyName, *load]
	exports leases[uint64, *export] // by session
	imports leases[uint64, *importer]

	sessions    sync.Pool
	lastSession atomic.Uint64

	quit       chan struct{}
	background sync.WaitGroup
}

// Open recovers the data directory, or starts an empty one.
func Open(opts Options) (*Engine, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	if opts.Dir == "" {
		return open(opts, func(*Engine) error { return nil })
	}
	return open(opts, (*Engine).openDisk)
}

// open starts an engine with the keys that fill gives it.
func open(opts Options, fill func(*Engine) error) (*Engine, error) {
	e := &Engine{opts: opts.withDefaults(), failed: make(chan error, 1), quit: make(chan struct{})}
	e.seed, e.status.Last = hashSeed(rand.Uint64()), time.Now()
	e.watchers.active = map[*Watcher]bool{}
	e.nextID.Store(1)
	e.steady.start(e.opts.Clock())
	for i := range e.shards {
		e.shards[i].due = &e.due[i]
		e.due[i].Store(endOfTime)
	}
	budget := max(minTransferBudget, 4*e.opts.MaxFilterBytes)
	e.dumps.init(leaseLimits{"dumps", "max_transfers", e.opts.MaxTransfers, budget, e.opts.TransferTimeout})
	e.loads.init(leaseLimits{"loads", "max_transfers", e.opts.MaxTransfers, budget, e.opts.TransferTimeout})
	e.exports.init(leaseLimits{"exports", "max_exports", e.opts.MaxExports, 0, e.opts.TransferTimeout})
	e.imports.init(leaseLimits{"imports", "max_exports", e.opts.MaxExports, 0, e.opts.TransferTimeout})
	e.memory = memory.NewGauge(e.opts.MaxMemory)
	if err := fill(e); err != nil {
		e.background.Wait()
		e.releaseAll()
		e.memory.Close()
		return nil, err
	}
	sweeper := e.ownSession()
	err := sweeper.RunAll(Freeze, func(tx *Tx) error {
		tx.weighAll()
		return nil
	})
	// What is in memory, and expired while the engine was closed, is gone before anyone can count it.
	if err = cmp.Or(err, sweeper.abandonImports(), sweeper.sweep()); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.background.Go(func() { e.sweepInBackground(sweeper) })
	return e, nil
}

// Memory is the gauge of [Options.MaxMemory], with which callers note what they hold for clients.
func (e *Engine) Memory() *memory.Gauge { return e.memory }

// Options returns those that the engine was opened with, and the defaults of the rest.
func (e *Engine) Options() Options { return e.opts }

// Failed delivers the error that ended the log. No later write is committed,
// and memory may hold some that never were: close the engine and open it again.
func (e *Engine) Failed() <-chan error { return e.failed }

// Do is [Session.Run] and then [Session.Wait], for callers that keep no
// session. It starts on database 0. Slices that tx returns are valid only within fn.
func (e *Engine) Do(access Access, keys [][]byte, fn func(tx *Tx) error) error {
	s, ok := e.sessions.Get().(*Session)
	if !ok {
		s = e.NewSession()
	}
	defer e.sessions.Put(s)
	s.tx.db = 0
	err := s.Run(access, keys, fn)
	return cmp.Or(s.Wait(), err)
}

// Close lets running functions finish, checkpoints, and frees everything.
func (e *Engine) Close() error {
	var again bool
	e.withAllLocked(func() { again, e.closed = e.closed, true })
	if again {
		return ErrClosed
	}
	close(e.quit)
	e.background.Wait()
	e.dumps.close()
	e.loads.close()
	e.exports.close()
	e.imports.close()
	defer e.memory.Close()
	defer e.releaseAll()
	switch {
	case e.disk != nil:
		return e.closeDisk()
	case e.tier != nil:
		return errors.Join(e.tier.store.Close(), e.tier.unlock())
	}
	return nil
}
