package store

import (
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// scheduler runs one compaction at a time, as Pebble's own does, but none until Pebble is
// open. Open starts those that are due, and if it then fails, frees their caches under them.
type scheduler struct {
	db pebble.DBForCompaction
	// free has a token while a compaction may start, and wanted while one may be waiting to.
	free, wanted chan struct{}
	quit, done   chan struct{}
	quitting     sync.Once
}

func newScheduler() *scheduler {
	return &scheduler{free: make(chan struct{}, 1), wanted: make(chan struct{}, 1), quit: make(chan struct{}), done: make(chan struct{})}
}

// run comes once Pebble is open, and ends with Unregister.
func (s *scheduler) run() {
	defer close(s.done)
	for s.Done(); s.await(s.wanted) && s.await(s.free); {
		if s.db.Schedule(s) {
			s.want() // Pebble says no more until it has been asked in vain.
		} else {
			s.Done()
		}
	}
}

func (s *scheduler) await(token <-chan struct{}) bool {
	select {
	case <-token:
		return true
	case <-s.quit:
		return false
	}
}

func (s *scheduler) want() {
	select {
	case s.wanted <- struct{}{}:
	default:
	}
}

// The rest is for Pebble, to which the scheduler is also each compaction's grant.

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { s.db = db }

func (s *scheduler) Unregister() {
	s.quitting.Do(func() { close(s.quit) })
	<-s.done
}

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	select {
	case <-s.free:
		return true, s
	default:
		s.want()
		return false, nil
	}
}

func (s *scheduler) Done() { s.free <- struct{}{} }

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
