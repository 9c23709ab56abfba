package store

import (
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// pebbleLogger routes Pebble's log through hclog. Pebble dictates the signatures.
type pebbleLogger struct{ Options }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.Logger.Debug(fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.Logger.Error(fmt.Sprintf(format, args...))
}

// Fatalf must not return, and a library must not exit.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	err := errors.New("checkpoint store failed: " + fmt.Sprintf(format, args...))
	if l.OnFatal != nil {
		l.OnFatal(err)
	}
	panic(err)
}

// retryPause is short, since a job may pause with Pebble's lock.
const retryPause = 100 * time.Millisecond

// listen hears of Pebble's background jobs.
func (s *Store) listen() {
	advice := "so the next start may fail: take a backup now, and restore it"
	if s.hasReaders {
		advice = "so some keys cannot be read: see docs/recovery.md"
	}
	// By default damage is fatal, but the other keys can still be served.
	s.opts.EventListener.DataCorruption = func(info pebble.DataCorruptionInfo) {
		s.damage.Store(new(fmt.Errorf("%s is damaged, %s (%w)", info.Path, advice, info.Details)))
	}
	s.opts.EventListener.TableDeleted = func(info pebble.TableDeleteInfo) {
		if s.lookups.Uses(uint64(info.FileNum)) {
			s.followTables()
		}
	}
	// Pebble repeats some jobs at once, however often they fail.
	s.opts.EventListener.BackgroundError = func(err error) {
		s.opts.Logger.Errorf("a background job failed: %v", err)
		time.Sleep(retryPause)
	}
}
