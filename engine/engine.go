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
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/filters"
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

// Durability is what a finished [Session.Wait] promises.
type Durability uint8

const (
	// Strict writes are synced: they survive power loss.
	Strict Durability = iota
	// EverySec writes have reached the operating system, so they survive a
	// killed process, and are synced within a second.
	EverySec
)

// Storage is where strings, hashes and sets are. Filters are always in memory, and a
// data directory opens with either.
type Storage uint8

const (
	// Memory holds every key.
	Memory Storage = iota
	// Hybrid leaves them in the checkpoint store, behind a cache, and holds only what has changed since.
	Hybrid
)

func (s Storage) String() string { return [...]string{"memory", "hybrid"}[s] }

// Defaults for [Options].
const (
	DefaultCacheBytes         = 256 << 20
	DefaultMaxOpenTables      = 128
	DefaultMaxFilterBytes     = 64 << 20
	DefaultCheckpointWALBytes = 256 << 20
	DefaultCheckpointInterval = 5 * time.Minute
	DefaultMaxTransfers       = 1024
	DefaultMaxExports         = 8
	DefaultTransferTimeout    = 5 * time.Minute
)

// Options configures an Engine. A zero field means its default.
type Options struct {
	// Dir is the data directory. Without one, nothing is stored.
	Dir string
	// MustExist refuses a Dir that holds no data, instead of starting it.
	MustExist  bool
	Durability Durability
	Storage    Storage
	// CacheBytes bounds the cache of Hybrid storage. A checkpoint starts when the changes
	// since the last take a quarter as much, and writers wait when they take half.
	CacheBytes uint64
	// MaxOpenTables bounds the files that Hybrid storage keeps open for lookups. Those in other files are slower.
	MaxOpenTables int
	// MaxFilterBytes bounds the arrays of one key. Filters that are already
	// larger stay whole, and stop growing.
	MaxFilterBytes uint64
	// MaxMemory bounds the memory of the whole process; see [memory.NewGauge]. Beyond
	// it, writes that need more fail with [memory.ErrExhausted]. The default is no limit.
	MaxMemory uint64
	// MinFreeDisk is the free space below which writes that add data fail with
	// [ErrDiskFull]. The default is 256 MiB, or an eighth of a smaller filesystem.
	MinFreeDisk uint64
	// MaxTransfers bounds the open dumps, and separately the loads. MaxExports does
	// so for exports and imports. Each ends when it has been idle for TransferTimeout.
	MaxTransfers, MaxExports int
	TransferTimeout          time.Duration
	// A checkpoint starts when the log has grown by CheckpointWALBytes, and
	// every CheckpointInterval if anything changed.
	CheckpointWALBytes uint64
	CheckpointInterval time.Duration
	Logger             hclog.Logger
	FS                 vfs.FS
	// Clock is what deadlines and filters with a window go by. It is called concurrently.
	Clock func() filters.Instant
	// OnSync, if set, is told how long each sync of the log took. Calls may overlap.
	OnSync func(time.Duration)
	// OnFatal should end the process: Pebble has failed, on any goroutine, in a
	// way that it cannot return from. The default is to panic. Nothing is lost.
	OnFatal func(error)
}

func (o Options) withDefaults() Options {
	o.CacheBytes, o.MaxOpenTables = cmp.Or(o.CacheBytes, DefaultCacheBytes), cmp.Or(o.MaxOpenTables, DefaultMaxOpenTables)
	o.MaxFilterBytes = cmp.Or(o.MaxFilterBytes, DefaultMaxFilterBytes)
	o.CheckpointWALBytes = cmp.Or(o.CheckpointWALBytes, DefaultCheckpointWALBytes)
	o.CheckpointInterval = cmp.Or(o.CheckpointInterval, DefaultCheckpointInterval)
	o.MaxTransfers, o.MaxExports = cmp.Or(o.MaxTransfers, DefaultMaxTransfers), cmp.Or(o.MaxExports, DefaultMaxExports)
	o.TransferTimeout = cmp.Or(o.TransferTimeout, DefaultTransferTimeout)
	o.Logger = cmp.Or(o.Logger, hclog.NewNullLogger())
	o.FS = cmp.Or(o.FS, vfs.Default)
	if o.Clock == nil {
		o.Clock = systemClock()
	}
	return o
}

// Check says whether the options go together.
func (o Options) Check() error {
	switch o = o.withDefaults(); {
	case o.Storage != Hybrid:
	case o.Dir == "":
		return errors.New("hybrid storage keeps data on disk, so it needs a data directory (--data-dir)")
	case o.MaxMemory != 0 && o.CacheBytes > o.MaxMemory/2:
		return fmt.Errorf("cache_bytes of %s is more than half of max_memory, %s; lower the one or raise the other",
			humanize.IBytes(o.CacheBytes), humanize.IBytes(o.MaxMemory))
	}
	return nil
}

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
