package protocol

import (
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	// A request of up to briefWords is brief, unless its command can take long.
	briefWords = 8
	// briefPerLap is how many brief commands of a pipeline are timed as one, since
	// reading the clock takes a twentieth of what each of them does.
	briefPerLap = 16
	// waryCommands is how many are timed one by one after a slow lap.
	waryCommands = 10_000
)

// stopwatch times a session's commands for the slow log.
type stopwatch struct {
	// On the server's clock, the batch started, and the last lap ended.
	started, now time.Duration
	// The lap began with a request for first, and has had so many commands.
	first    *command
	request  resp.Command
	commands int
	room     int // for more brief ones
	wary     int
}

func (w *stopwatch) start(now time.Duration) { w.started, w.now = now, now }

// time comes before a command runs.
func (s *session) time(c *command, request resp.Command) {
	w := &s.stopwatch
	brief := c.alone == nil && !c.is(lengthy|everyKey) && len(request) <= briefWords && w.wary == 0
	if w.room > 0 && brief {
		w.room, w.commands = w.room-1, w.commands+1
		return
	}
	s.lap()
	if w.first, w.request, w.commands = c, request, 1; brief {
		w.room = briefPerLap - 1
	}
}

// lap ends the one that is open, if any.
func (s *session) lap() {
	w := &s.stopwatch
	if w.commands == 0 {
		return
	}
	started := w.now
	w.now, w.wary = s.server.clock(), max(w.wary-1, 0)
	if took := w.now - started; took >= s.server.opts.SlowTime && !w.first.is(beforeLogin) { // A login is slow by design.
		s.server.slowlog.add(slowEntry{0, time.Now(), took, slowWords(w.first, w.request, w.commands-1), s.address, s.name})
		w.wary = waryCommands
	}
	w.request, w.commands, w.room = nil, 0, 0
}
