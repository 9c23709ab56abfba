// Package store keeps checkpoints in Pebble.
//
// A small value is stored with its name. A large one is a body: the name maps
// to an id that is never reused, and the body's parts live under the id. A
// checkpoint writes what changed, with its log position, as table files that
// Pebble ingests atomically; Pebble's own log is off. docs/formats.md lists the keys.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

const (
	formatVersion = 1
	pebbleFormat  = pebble.FormatTableFormatV6
	// blockSize is what one read of a key takes from the disk.
	blockSize = 4 << 10
	// bloomBits for each key spare most reads of a table that does not have it.
	bloomBits = 10
)

// Options says where a store is.
type Options struct {
	FS     vfs.FS
	Dir    string
	Logger hclog.Logger
	// MinFree is the disk space that is kept free for the store to work in.
	MinFree uint64
	// CacheBytes is 0 unless keys are read while the store is open.
	CacheBytes    uint64
	MaxOpenTables int
	// OnFatal is called, on any goroutine, when Pebble cannot go on. It must not
	// return; if it does, or is nil, the goroutine panics.
	OnFatal func(error)
}

// Store writes checkpoints, one at a time, while any number of readers read.
type Store struct {
	db        *pebble.DB // nil until it is open for writing
	opts      *pebble.Options
	scheduler *scheduler
	dir       string
	tableSize uint64
	minFree   uint64
	damage    atomic.Pointer[error] // that a compaction has met

	// reading guards readable, which may be open only for reading until db is.
	reading  sync.RWMutex
	readable *handle
	// alone is closed once db is the only handle. Until then no table may be deleted.
	alone chan struct{}

	mark Mark // of the last checkpoint that is known to have committed
	garbage
}

// tableSize is where a file ends, so that a later change to one page makes Pebble
// rewrite little. A compaction of about ten files has to fit the free space.
func (o Options) tableSize() uint64 { return min(max(o.MinFree/16, 64<<10), 32<<20) }

func (o Options) pebble() *pebble.Options {
	opts := &pebble.Options{
		FS: &carefulFS{o.FS, pebbleLogger{o}}, Logger: pebbleLogger{o},
		DisableWAL: true, FormatMajorVersion: pebbleFormat, MaxOpenFiles: o.MaxOpenTables, CacheSize: int64(o.CacheBytes),
		// With a small top level, small checkpoints merge with each other and
		// not with the bulk of the data.
		LBaseMaxBytes: 1 << 20,
	}
	if o.CacheBytes > 0 { // Checkpoints come often, and should pass through few levels.
		opts.LBaseMaxBytes = int64(min(o.CacheBytes, 16*o.tableSize()))
	}
	opts.Levels[0].BlockSize, opts.Levels[0].FilterPolicy = blockSize, bloom.FilterPolicy(bloomBits)
	opts.EnsureDefaults()
	for i, size := range opts.TargetFileSizes {
		opts.TargetFileSizes[i] = min(size, int64(o.tableSize()))
	}
	return opts
}

// New returns the store whose mark [Load] gave, or an empty one. It touches no file.
func New(o Options, loaded Mark) *Store {
	s := &Store{opts: o.pebble(), dir: o.Dir, tableSize: o.tableSize(), minFree: o.MinFree, mark: loaded, garbage: garbage{patience: compactionWait}}
	s.listen(o.CacheBytes > 0)
	return s
}

// Open makes what was loaded durable, unless it has done so. It needs a little disk
// space. Pebble deletes the files that its manifest does not name, so check the log against the mark first.
func (s *Store) Open() error {
	if s.db != nil {
		return nil
	}
	var db *pebble.DB
	err := errors.Join(s.probe(), s.opts.FS.RemoveAll(s.incomingDir()))
	s.scheduler, s.alone = newScheduler(), make(chan struct{})
	if s.opts.Experimental.CompactionScheduler = s.scheduler; err == nil {
		db, err = pebble.Open(s.dir, s.opts)
	}
	if err == nil {
		go s.scheduler.run(s.alone)
		if err = s.checkUnchanged(db); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.dir, err)
	}
	s.db = db
	if stopped := s.readFrom(&handle{db: db}); stopped == nil {
		close(s.alone)
	} else {
		go func() {
			_ = stopped.close() // It has written nothing.
			close(s.alone)
		}()
	}
	return nil
}

// probe makes as many files as Pebble is about to, which cannot return from a
// failure with them. Free space alone says nothing of inodes or a quota.
func (s *Store) probe() error {
	const files = 4
	if s.available() < 2*manifestReserve {
		return syscall.ENOSPC
	}
	err := s.opts.FS.MkdirAll(s.incomingDir(), 0o700)
	for i := 0; i < files && err == nil; i++ {
		var file vfs.File
		if file, err = s.opts.FS.Create(s.incomingPath(i), vfs.WriteCategoryUnspecified); err == nil {
			_, err = file.Write([]byte{0})
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

// available is a great deal if the filesystem does not say.
func (s *Store) available() uint64 {
	if usage, err := s.opts.FS.GetDiskUsage(s.dir); err == nil {
		return usage.AvailBytes
	}
	return math.MaxInt64
}

// checkUnchanged keeps changes from being laid over another state than the one that was loaded.
func (s *Store) checkUnchanged(db *pebble.DB) error {
	value, closer, err := db.Get(markKey)
	if errors.Is(err, pebble.ErrNotFound) && s.mark.Position == 0 {
		return nil
	} else if err != nil {
		return err
	}
	if !bytes.Equal(value, s.mark.append(nil)) {
		err = errors.New("it has changed since it was loaded: take a backup now, and restore it")
	}
	return errors.Join(err, closer.Close())
}

// incomingDir holds a checkpoint's files until Pebble takes them.
func (s *Store) incomingDir() string { return s.opts.FS.PathJoin(s.dir, "incoming") }

func (s *Store) incomingPath(n int) string {
	return s.opts.FS.PathJoin(s.incomingDir(), fmt.Sprintf("%d.sst", n))
}

// Close waits for readers, and for Pebble's running compactions.
func (s *Store) Close() error {
	if s.db == nil {
		return s.readFrom(nil).close()
	}
	<-s.alone
	if s.scheduler.Unregister(); s.compaction != nil {
		s.compaction.cancel()
		<-s.compaction.ended //nolint:errcheck // At worst, some space has not come back.
	}
	return s.readFrom(nil).close()
}
