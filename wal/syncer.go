package wal

import (
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// syncInterval leaves half of the promised second for the sync itself.
	syncInterval = 500 * time.Millisecond
	// syncBacklog starts a sync early, so that little is left for a rotation,
	// which holds up writers while it syncs.
	syncBacklog = 4 << 20
)

// syncer syncs a Deferred log in the background, without holding up writers.
type syncer struct {
	log              *Log
	wake, quit, done chan struct{}
}

func newSyncer(l *Log) *syncer {
	return &syncer{l, make(chan struct{}, 1), make(chan struct{}), make(chan struct{})}
}

func (s *syncer) noteWritten(written Position) {
	if uint64(written)-s.log.synced.Load() >= syncBacklog {
		signal(s.wake)
	}
}

func (s *syncer) stop() {
	close(s.quit)
	<-s.done
}

func (s *syncer) run() {
	defer close(s.done)
	ticker := time.NewTicker(syncInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.quit:
			return
		case <-ticker.C:
		case <-s.wake:
		}
		if s.sync() != nil {
			return // The log has failed, and has said so.
		}
	}
}

func (s *syncer) sync() error {
	l := s.log
	if l.synced.Load() == l.end.Load() {
		return nil
	}
	// A vfs.File cannot be synced during a write, so this takes its own.
	var file vfs.File
	var target Position
	err := l.takeTurn(always, func() (err error) {
		if err = l.flush(false); err == nil {
			target = l.written
			file, err = l.opts.FS.OpenReadWrite(l.segment.path, writeCategory)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = errors.Join(l.timedSync(file), file.Close())
	return l.takeTurn(always, func() error {
		if err != nil {
			return err
		}
		l.synced.Store(max(l.synced.Load(), uint64(target)))
		return l.vouch()
	})
}
