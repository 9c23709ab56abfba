package protocol

import (
	"cmp"
	"fmt"
	"sync"
	"time"
)

// client is what others can see of a connection.
type client struct {
	// These never change.
	id                    int64
	address, localAddress string
	opened                time.Time
	close                 func()

	name, libraryName, libraryVersion string

	// mu guards shown, which is the session as it was after its last batch of commands.
	mu    sync.Mutex
	shown clientState
}

type clientState struct {
	name, libraryName, libraryVersion string
	active                            time.Duration // on the server's clock
	user                              *User
	credentials                       credentials
	command                           *command
	db, queued, watched               int
	inTransaction, tracking, resp3    bool
}

// publish shows the session to others.
func (s *session) publish() {
	state := clientState{
		s.name, s.libraryName, s.libraryVersion, s.stopwatch.now, s.user, s.credentials, s.command,
		s.db.Database(), len(s.transaction.commands), len(s.watch.keys), s.transaction.open, s.tracking.on, s.out.RESP3,
	}
	s.handInTally()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = state
}

func (c *client) state() clientState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shown
}

// kill may be called from any goroutine.
func (s *session) kill() {
	s.killed.Store(true)
	s.close()
}

func (s *session) describe() string {
	state, flags, queued, command := s.state(), "", -1, "NULL"
	if state.inTransaction {
		flags, queued = "x", state.queued
	}
	if state.tracking {
		flags += "t"
	}
	if state.command != nil {
		command = state.command.id()
	}
	return fmt.Sprintf(
		"id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=0 psub=0 multi=%d watch=%d cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
		s.id, s.address, s.localAddress, state.name, secondsSince(s.opened), secondsSince(s.server.started.Add(state.active)), cmp.Or(flags, "N"), state.db,
		queued, state.watched, command, state.user.name(), 2+oneIf(state.resp3), state.libraryName, state.libraryVersion)
}

func secondsSince(t time.Time) int64 { return int64(time.Since(t) / time.Second) }
