package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/filters"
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
