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
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/snapshot/store/internal/lookup"
)

const (
	formatVersion = 1
	pebbleFormat  = pebble.FormatTableFormatV6
	maxOpenFiles  = 128 // by Pebble itself
)

// Options says where a store is.
type Options struct {
	FS     vfs.FS
	Dir    string
	Logger hclog.Logger
	// MinFree is the disk space that is kept free for the store to work in.
	MinFree uint64
	// CacheBytes is 0 unless keys are read while the store is open. Pebble has an
	// eighth, for ranges. Lookups have the rest, and so many more files.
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

	// reading guards readable against all but the writer, who changes it. It may be open only for reading until db is.
	reading  sync.RWMutex
	readable *handle
	// leaving waits for the readers of such a handle, once db has taken over.
	leaving    sync.WaitGroup
	following  sync.Mutex // keeps lookups from going back to an older handle
	lookups    *lookup.Tables
	hasReaders bool

	mark Mark // of the last checkpoint that is known to have committed
	garbage
}

// tableSize is where a file ends, so that a later change to one page makes Pebble
// rewrite little. A compaction of about ten files has to fit the free space.
func (o Options) tableSize() uint64 { return min(max(o.MinFree/16, 64<<10), 32<<20) }

func (o Options) pebble() *pebble.Options {
	opts := &pebble.Options{
		FS: &carefulFS{FS: o.FS, logger: pebbleLogger{o}}, Logger: pebbleLogger{o},
		DisableWAL: true, FormatMajorVersion: pebbleFormat, MaxOpenFiles: maxOpenFiles, CacheSize: int64(o.CacheBytes / 8),
		// With a small top level, small checkpoints merge with each other and
		// not with the bulk of the data.
		LBaseMaxBytes: 1 << 20,
	}
	if o.CacheBytes > 0 {
		// Checkpoints come often, so they pass through few levels, and are merged six at a time. A lookup pays little for one more.
		opts.LBaseMaxBytes, opts.L0CompactionThreshold = int64(min(o.CacheBytes, 16*o.tableSize())), 12
	}
	opts.Levels[0].BlockSize, opts.Levels[0].FilterPolicy = lookup.BlockSize, lookup.FilterPolicy{}
	if o.CacheBytes == 0 {
		favourLoading(opts)
	}
	opts.EnsureDefaults()
	for i, size := range opts.TargetFileSizes {
		opts.TargetFileSizes[i] = min(2*size, int64(o.tableSize()))
	}
	return opts
}

// New returns the store whose mark [Load] gave, or an empty one. It touches no file.
func New(o Options, loaded Mark) *Store {
	s := &Store{opts: o.pebble(), dir: o.Dir, tableSize: o.tableSize(), minFree: o.MinFree, mark: loaded, patience: compactionWait}
	s.hasReaders, s.lookups = o.CacheBytes > 0, lookup.New(lookup.Options{
		Pebble: s.opts, Dir: o.Dir, IndexBytes: int64(o.CacheBytes / 2), BlockBytes: int64(o.CacheBytes / 8 * 3), MaxOpenFiles: o.MaxOpenTables,
	})
	s.listen()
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
	s.scheduler = newScheduler()
	if s.opts.Experimental.CompactionScheduler = s.scheduler; err == nil {
		db, err = pebble.Open(s.dir, s.opts)
	}
	if err == nil {
		go s.scheduler.run()
		if err = s.checkUnchanged(db); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.dir, describe(s.opts, err))
	}
	s.db = db
	if stopped := s.readFrom(&handle{db: db}); stopped != nil {
		s.leaving.Go(func() {
			_ = stopped.close() // It has written nothing.
			s.opts.FS.(*carefulFS).letTablesGo()
		})
	}
	s.followTables()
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
// It reads as a load does. DB.Get would read the tables' Bloom filters too, and be the first to meet damage there.
func (s *Store) checkUnchanged(db *pebble.DB) error {
	same := s.mark.Position == 0
	err := each(db, span{markKey, after(markKey)}, func(_, value []byte) error {
		same = bytes.Equal(value, s.mark.append(nil))
		return nil
	})
	if err == nil && !same {
		return errors.New("it has changed since it was loaded: take a backup now, and restore it")
	}
	return err
}

// incomingDir holds a checkpoint's files until Pebble takes them.
func (s *Store) incomingDir() string { return s.opts.FS.PathJoin(s.dir, "incoming") }

func (s *Store) incomingPath(n int) string {
	return s.opts.FS.PathJoin(s.incomingDir(), fmt.Sprintf("%d.sst", n))
}

// Close waits for readers, and for Pebble's running compactions.
func (s *Store) Close() error {
	defer s.lookups.Follow(nil)
	if s.db == nil {
		return s.readFrom(nil).close()
	}
	s.leaving.Wait()
	if s.scheduler.Unregister(); s.compaction != nil {
		s.compaction.cancel()
		<-s.compaction.ended //nolint:errcheck // At worst, some space has not come back.
	}
	return s.readFrom(nil).close()
}
