package loop

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/protocol/socket"
)

// spinTime is how long a runner looks for more input before it sleeps, if the last came about as soon.
// Waking it costs a client more than the request does.
const spinTime = 50 * time.Microsecond

// runner is the thread of a lane.
type runner struct {
	loop   *Loop
	lane   *socket.Poller
	events []socket.Event
	taken  []*Seat
	lone   [socket.MaxEvents]resp.Command
	// pending has the seats of a round that wait for their next step. Whoever swaps one out holds it.
	pending            [socket.MaxEvents]atomic.Pointer[Seat]
	watchdog           watchdog
	relieved, settling atomic.Bool
	handedBack         bool // in this round

	brisk bool // The last input came soon.
}

func newRunner(l *Loop, lane *socket.Poller) *runner {
	r := &runner{loop: l, lane: lane}
	r.watchdog.stuck = r.relieve
	return r
}

func (r *runner) run() {
	for l, ended := r.loop, r.loop.clock(); !l.closed.Load() && !r.relieved.Load(); {
		r.poll(ended)
		started := l.clock()
		r.brisk, r.taken = started-ended < 2*spinTime, l.take(r.taken[:0], r.events)
		r.watchdog.start()
		waited := r.round()
		r.watchdog.finish()
		if ended = l.clock(); len(r.events) == socket.MaxEvents {
			waited = 0 // Others are in line, whom another lane could serve meanwhile.
		}
		if lanes := l.load.note(ended-started, waited, ended, int(l.active.Load())); lanes > 0 {
			l.activate(lanes)
		}
	}
}

func (r *runner) poll(since time.Duration) {
	for r.events = r.lane.Poll(r.events[:0], false); len(r.events) == 0 && !r.loop.closed.Load(); {
		spin := r.brisk && r.loop.clock()-since < spinTime
		if spin {
			socket.Yield()
		}
		r.events = r.lane.Poll(r.events, !spin)
	}
}

// round returns how long it has waited for the log.
func (r *runner) round() (waited time.Duration) {
	pending := r.receive()
	unsettled := false
	for i := range pending {
		switch s := pending[i].Swap(nil); {
		case s == nil:
		case s.client.Execute():
			r.reply(s)
		default:
			pending[i].Store(s)
			unsettled = true
		}
	}
	if unsettled {
		waited = r.settle(pending)
	}
	if r.handedBack {
		r.handedBack = false
		runtime.Gosched() // They are in line for this thread.
	}
	return waited
}

// receive returns the part of pending that it has filled.
func (r *runner) receive() []atomic.Pointer[Seat] {
	seats, lone := r.taken[:0], r.lone[:0]
	for _, s := range r.taken {
		if !s.client.Receive() {
			r.handBack(s)
			continue
		}
		if seats = append(seats, s); s.client.Lone() != nil {
			lone = append(lone, s.client.Lone())
		}
	}
	if len(lone) > 1 {
		seats[0].client.Warm(lone)
	}
	for i, s := range seats {
		r.pending[i].Store(s)
	}
	clear(lone) // They would keep the memory of closed connections alive.
	clear(r.taken)
	return r.pending[:len(seats)]
}

// settle finishes those that wait for the log. The first waits for all.
func (r *runner) settle(pending []atomic.Pointer[Seat]) (waited time.Duration) {
	started := r.loop.clock()
	brief := r.loop.waits.areBrief(started)
	r.settling.Store(true)
	defer r.settling.Store(false)
	for i := range pending {
		switch s := pending[i].Swap(nil); {
		case s == nil:
		case !brief:
			s.waitingSince = started
			r.handBack(s)
		default:
			if r.reply(s); waited == 0 {
				waited = r.loop.clock() - started
				r.loop.waits.noteRound(waited, started+waited)
			}
		}
	}
	return waited
}

func (r *runner) reply(s *Seat) {
	if s.client.Reply() {
		s.release()
	} else {
		r.handBack(s)
	}
}

func (r *runner) handBack(s *Seat) {
	s.handBack()
	r.handedBack = true
}

// relieve is called on another goroutine. It leaves a runner that is stuck with only the connection that it is stuck in.
func (r *runner) relieve() {
	for i := range r.pending {
		if s := r.pending[i].Swap(nil); s != nil {
			s.handBack()
		}
	}
	if r.settling.Load() {
		r.loop.waits.giveUp(r.loop.clock())
	}
	if !r.relieved.Swap(true) {
		r.loop.startRunner(r.lane)
	}
}
