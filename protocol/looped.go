package protocol

import (
	"slices"
	"time"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/loop"
	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	// A read of heavyBytes or more gains nothing from the loop, and one that takes heavyTime holds it up.
	heavyBytes, heavyTime = 4 << 10, 500 * time.Microsecond
	// A light read earns a connection one credit, and a heavy one costs heavyCost. It joins the loop at joinCredit, and
	// leaves at leaveCredit. The gap keeps it from going to and fro, which takes as long as several requests.
	heavyCost               = 8
	joinCredit, leaveCredit = 4, -32
	maxCredit               = 64
)

// looped is a connection's standing with the server's loop.
type looped struct {
	credit int
	seat   *loop.Seat
	// timer takes the place of a read deadline. It makes the connection leave.
	timer *time.Timer
}

func (l *looped) score(heavy bool) {
	if heavy {
		l.credit = max(l.credit-heavyCost, leaveCredit)
	} else {
		l.credit = min(l.credit+1, maxCredit)
	}
}

// isLight says whether a request is likely to be over in microseconds. A wrong guess costs others a few milliseconds.
func (s *session) isLight(request resp.Command) bool {
	switch c := s.lookUp(request[0]); {
	case c == nil || c.is(instant):
		return !s.transaction.heavy
	case c.run == nil && c.each == nil || c.is(lengthy|everyKey|imports):
		return false
	default:
		return !s.server.readsDisk || c.family.inMemory && len(request) > 1 && s.db.HasFilter(request[1])
	}
}

// joinLoop reports whether the connection has joined.
func (c *connection) joinLoop() bool {
	if c.looped.credit < joinCredit || c.session.credentials.encrypted || c.backlog.Len() > 0 {
		return false
	}
	c.busy.Lock() // Invalidations would start to drain the outbox.
	defer c.busy.Unlock()
	if !c.isCalm() {
		return false
	}
	if c.looped.seat = c.session.server.loop.Join(c.socket, c); c.looped.seat == nil {
		c.looped.credit = leaveCredit
		return false
	}
	c.polling, c.reads = false, 0 // Its deadline and its streak are over.
	return true
}

// isCalm says that the connection needs nothing but more input.
func (c *connection) isCalm() bool {
	unsent, failed := c.outbox.status()
	return unsent == 0 && !failed && c.session.user != guest && !c.session.ended() && !c.interrupted.Load()
}

// serveInLoop finishes the reads that the loop hands back, for as long as the connection stays.
func (c *connection) serveInLoop() (err error) {
	l := &c.looped
	for err == nil && !l.seat.Left() && l.credit > leaveCredit && c.mayStay() {
		if c.lacksTimer() {
			l.timer = time.AfterFunc(c.pollTime(), c.socket.Leave)
		}
		if l.seat.Wait(); c.batch.next != noBatch {
			err = c.finishRead()
		}
	}
	if l.seat.Leave(); l.timer != nil {
		l.timer.Stop()
	}
	*l = looped{credit: min(l.credit, 0)}
	return err
}

func (c *connection) mayStay() bool {
	c.busy.Lock()
	defer c.busy.Unlock()
	return c.isCalm() && c.backlog.Len() == 0
}

func (c *connection) lacksTimer() bool { return c.looped.timer == nil && c.mustPoll() }

// Receive is that of [loop.Client].
func (c *connection) Receive() bool {
	space, err := c.parser.Space()
	n, ok := 0, true
	if err == nil {
		n, ok = c.looped.seat.Read(space)
	}
	if !ok {
		return false
	}
	c.startRead(n, err)
	return err == nil && !c.session.heavy
}

// Lone is that of [loop.Client].
func (c *connection) Lone() resp.Command {
	if len(c.batch.commands) != 1 {
		return nil
	}
	return c.batch.commands[0]
}

// Warm is that of [loop.Client].
func (c *connection) Warm(requests []resp.Command) {
	for some := range slices.Chunk(requests, engine.PrefetchKeys) {
		c.session.prefetch(some, true)
	}
}

// Execute is that of [loop.Client].
func (c *connection) Execute() (settled bool) {
	c.execute(true)
	return c.session.db.Settled()
}

// Reply is that of [loop.Client].
func (c *connection) Reply() bool {
	c.reply(c.session.db.Commit())
	b := &c.batch
	if c.session.heavy || len(b.commands) > 0 || b.failure != nil || b.malformed != nil || !c.isCalm() || c.shouldTrim() || c.lacksTimer() {
		return false
	}
	c.endRead()
	return true
}
