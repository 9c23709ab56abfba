package loop

import (
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/socket"
)

// The states of a seat.
const (
	noticed = iota // held, with input that its holder may not have read
	held           // by a runner or the connection's goroutine, which has read all that was reported
	free           // for the next runner that sees input
)

// Seat is a connection's place in a loop. One at a time holds it: a runner, or the connection's goroutine.
type Seat struct {
	loop   *Loop
	id     int32
	conn   *socket.Conn
	lane   *socket.Poller
	client Client
	state  atomic.Int32
	ended  atomic.Bool   // an event has reported the end of input, which the poller does only once
	left   atomic.Bool   // the socket has left the poller
	back   chan struct{} // passes the seat to the connection's goroutine
	// waitingSince is when it was handed back to wait for the log, or 0.
	waitingSince time.Duration
}

// take tells the holder that there is news, if it cannot have the seat.
func (s *Seat) take() bool { return s.state.Swap(noticed) == free }

// release also moves the seat, if the number of lanes has changed.
func (s *Seat) release() {
	lane := s.loop.laneOf(s)
	if lane == s.lane && s.state.CompareAndSwap(held, free) {
		return
	}
	s.lane = lane
	if s.state.Store(free); !s.conn.Recheck(lane) {
		s.recall()
	}
}

func (s *Seat) handBack() { s.back <- struct{}{} }

// recall comes when the socket has left.
func (s *Seat) recall() {
	if s.left.Store(true); s.take() {
		s.handBack()
	}
}

// Read takes what has arrived, which may be nothing. It returns false if the connection has to read for itself.
func (s *Seat) Read(space []byte) (n int, ok bool) {
	s.state.Store(held)
	if s.ended.Load() {
		s.conn.Leave()
	}
	if n, ok = s.conn.ReadNow(space); n == len(space) || !ok {
		s.state.Store(noticed)
	}
	return n, ok
}

// Wait lets the loop serve the connection, until it is handed back.
func (s *Seat) Wait() {
	if s.waitingSince > 0 {
		s.loop.waits.noteGoroutine(s.loop.clock() - s.waitingSince)
	}
	s.waitingSince = 0
	s.release()
	<-s.back
}

// Left reports whether the socket has left the loop. Wait then returns at once.
func (s *Seat) Left() bool { return s.left.Load() }

// Leave is the last call of the connection's goroutine.
func (s *Seat) Leave() {
	s.conn.Leave()
	s.loop.vacate(s)
}
