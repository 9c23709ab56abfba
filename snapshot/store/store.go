// Package store keeps checkpoints in Pebble.
//
// A small value is stored with its name. A large one is a body: the name maps
// to an id that is never reused, and the body's parts live under the id. A
// checkpoint writes what changed, with its log position, as table files that
// Pebble ingests atomically; Pebble's own log is off. docs/formats.md lists the keys.
package store

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

const (
	formatVersion = 1
	pebbleFormat  = pebble.FormatTableFormatV6
	// tableSize is where a checkpoint starts another file, so that a later
	// change to one page makes Pebble rewrite little.
	tableSize    = 32 << 20
	maxOpenFiles = 128
)

// Options says where a store is.
type Options struct {
	FS     vfs.FS
	Dir    string
	Logger hclog.Logger
	// OnFatal is called, on any goroutine, when Pebble cannot go on. It must not
	// return; if it does, or is nil, the goroutine panics.
	OnFatal func(error)
}

// Store is open for writing checkpoints, one at a time.
type Store struct {
	db        *pebble.DB
	opts      *pebble.Options
	dir       string
	tableSize uint64

	mark Mark // of the last checkpoint that is known to have committed
	// dead is about how many bytes of each database are deleted and still on disk.
	dead [Databases]uint64
}

func (o Options) pebble() *pebble.Options {
	opts := &pebble.Options{
		FS: o.FS, Logger: pebbleLogger{o.Logger, o.OnFatal},
		DisableWAL: true, FormatMajorVersion: pebbleFormat, MaxOpenFiles: maxOpenFiles,
		// With a small top level, small checkpoints merge with each other and
		// not with the bulk of the data.
		LBaseMaxBytes: 1 << 20,
	}
	opts.Levels[0].BlockSize = 64 << 10
	opts.EnsureDefaults()
	return opts
}

// Open opens a store, or makes an empty one. Pebble deletes the files that its
// manifest does not name, so call [Load], and check the log against its mark, first.
func Open(o Options, loaded Mark) (*Store, error) {
	s := &Store{opts: o.pebble(), dir: o.Dir, tableSize: tableSize, mark: loaded}
	err := o.FS.RemoveAll(s.incomingDir())
	if err == nil {
		s.db, err = pebble.Open(o.Dir, s.opts)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Dir, err)
	}
	return s, nil
}

// incomingDir holds a checkpoint's files until Pebble takes them.
func (s *Store) incomingDir() string { return s.opts.FS.PathJoin(s.dir, "incoming") }

// Close waits for Pebble's running compactions.
func (s *Store) Close() error { return s.db.Close() }

// pebbleLogger routes Pebble's log through hclog. Pebble dictates the signatures.
type pebbleLogger struct {
	hclog.Logger
	onFatal func(error)
}

func (l pebbleLogger) Infof(format string, args ...any)  { l.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return, and a library must not exit.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	err := errors.New("checkpoint store failed: " + fmt.Sprintf(format, args...))
	if l.onFatal != nil {
		l.onFatal(err)
	}
	panic(err)
}
