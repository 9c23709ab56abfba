// Package loop serves many connections from few threads, in rounds: it reads from all that have input, runs their
// requests, waits once for the log, and replies. For a small request, that costs a fifth less than waking a goroutine.
//
// Each connection keeps its goroutine, which sleeps in [Seat.Wait]. It is handed whatever is unusual or may take long.
// If a round takes long all the same, the others in it are handed back too, and another thread goes on with the rest.
package loop

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/protocol/socket"
)

// Client is the work of one connection, in the order of the calls. After any of them, its own goroutine may have to do the rest.
type Client interface {
	// Receive reads with [Seat.Read]. It must not block. It returns false to be handed back.
	Receive() bool
	// Lone returns the request that has been received, if it is the only one.
	Lone() resp.Command
	// Warm overlaps the cache misses of the round's lone requests, as a pipeline does for its own. It must not block.
	Warm(requests []resp.Command)
	// Execute runs what has been received. It reports whether Reply would have to wait for nothing.
	Execute() (settled bool)
	// Reply returns false to be handed back.
	Reply() bool
}

// LaneDescriptors is how many open files each thread of a loop needs.
const LaneDescriptors = 2

// Loop spreads its connections over as many lanes as the load needs, since few are cheaper and share more syncs.
// A lane is a poller with a thread, and is made when it is first needed.
type Loop struct {
	lanes   []*socket.Poller // of which open have been made, and stay as they are
	active  atomic.Int32
	running sync.WaitGroup
	closed  atomic.Bool
	started time.Time
	load    loadMeter
	waits   waitMeter

	// mu guards the fields below. A seat's ID is its index.
	mu     sync.RWMutex
	open   int
	seats  []*Seat
	vacant []int32
}

// New returns a loop that keeps at most so many threads busy. Go needs more than that, to run anything else. With none, nobody can join.
func New(threads int) *Loop {
	return &Loop{lanes: make([]*socket.Poller, threads), started: time.Now()}
}

// clock is cheaper to read than the time of day.
func (l *Loop) clock() time.Duration { return time.Since(l.started) }

// Join returns nil if the loop cannot take the connection. See [socket.Conn.Join] for what makes it leave.
func (l *Loop) Join(conn *socket.Conn, client Client) *Seat {
	if l.active.Load() == 0 && l.activate(1) == 0 {
		return nil
	}
	s := &Seat{loop: l, conn: conn, client: client, back: make(chan struct{}, 1)}
	l.occupy(s)
	if s.lane = l.laneOf(s); !conn.Join(s.lane, s.id, s.recall) {
		l.vacate(s)
		return nil
	}
	return s
}

// activate uses so many lanes from now on, or as many as it can have, and returns that number.
func (l *Loop) activate(lanes int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.open < min(lanes, len(l.lanes)) && !l.closed.Load() {
		lane, err := socket.NewPoller()
		if err != nil {
			break // Connections do well enough without.
		}
		l.lanes[l.open], l.open = lane, l.open+1
		l.startRunner(lane)
	}
	lanes = min(lanes, l.open)
	l.active.Store(int32(lanes))
	return lanes
}

func (l *Loop) laneOf(s *Seat) *socket.Poller { return l.lanes[s.id%l.active.Load()] }

func (l *Loop) occupy(s *Seat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.vacant) - 1; last >= 0 {
		s.id, l.vacant = l.vacant[last], l.vacant[:last]
	} else {
		s.id, l.seats = int32(len(l.seats)), append(l.seats, nil)
	}
	l.seats[s.id] = s
}

func (l *Loop) vacate(s *Seat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seats[s.id], l.vacant = nil, append(l.vacant, s.id)
}

// take appends the seats of events, but for those that somebody has already. An event
// may be of an earlier connection with the same ID, which does no harm.
func (l *Loop) take(taken []*Seat, events []socket.Event) []*Seat {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, e := range events {
		if s := l.seats[e.ID]; s != nil {
			if e.Ended {
				s.ended.Store(true)
			}
			if s.take() {
				taken = append(taken, s)
			}
		}
	}
	return taken
}

func (l *Loop) startRunner(lane *socket.Poller) { l.running.Go(newRunner(l, lane).run) }

// Close comes when every connection has left. It may be called again.
func (l *Loop) Close() {
	l.mu.Lock()
	again, lanes := l.closed.Swap(true), l.lanes[:l.open]
	l.mu.Unlock()
	if again {
		return
	}
	for _, lane := range lanes {
		lane.Stop()
	}
	l.running.Wait()
	for _, lane := range lanes {
		_ = lane.Close() // It holds no data.
	}
}
