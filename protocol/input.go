package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ffkv/ffkv/engine/memory"
)

const (
	// idlePoll is how often a connection that holds memory wakes up while its client is quiet.
	idlePoll = time.Second
	// After streakReads in a quarter of streakTime, a connection reads in a streak for that time.
	// It may see the end of its input so much later. A slower one would lose by it.
	streakReads, streakTime = 16, 250 * time.Millisecond
)

var errHalfSent = errors.New("the rest of a request has not come")

// read takes more input into the parser's space.
func (c *connection) read() (n int, err error) {
	var quiet quietSpell
	for {
		space, err := c.parser.Space()
		if err != nil {
			return 0, err
		}
		if c.backlog.Len() > 0 && !c.interrupted.Load() {
			return c.backlog.Read(space)
		}
		if c.backlog = (bytes.Buffer{}); c.countRead() {
			c.setReadDeadline(time.Now().Add(streakTime))
			c.socket.StartStreak()
		} else if !c.polling && c.mustPoll() {
			c.setReadDeadline(time.Now().Add(c.pollTime()))
		}
		if c.interrupted.Load() { // It may have come before that deadline.
			return 0, errPeerGone
		}
		if n, err = c.conn.Read(space); n > 0 || err == nil { // TLS may give the last bytes with the end.
			return n, nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, errPeerGone
		}
		c.setReadDeadline(time.Time{})
		if err := c.idle(&quiet); err != nil {
			return 0, err
		}
	}
}

// mustPoll says whether the connection has to wake up after pollTime, if no input comes.
func (c *connection) mustPoll() bool { return c.parser.Pending() || c.holdsMemory }

func (c *connection) pollTime() time.Duration {
	return min(idlePoll, c.session.server.limits.StallTimeout)
}

// countRead reports whether a streak is to start.
func (c *connection) countRead() bool {
	now := c.session.stopwatch.now
	if c.reads < streakReads && now-c.firstRead > streakTime/4 {
		c.reads, c.firstRead = 0, now
	}
	c.reads++
	return c.reads == streakReads
}

func (c *connection) setReadDeadline(deadline time.Time) {
	c.socket.EndStreak()
	if c.polling = !deadline.IsZero(); !c.polling {
		c.reads = 0
	}
	_ = c.conn.SetReadDeadline(deadline) // It fails only on a closed connection, as the read will.
}

// quietSpell is a time in which a client takes no replies.
type quietSpell struct {
	start  time.Time
	unsent int
}

// length starts a new spell if the client has taken some.
func (q *quietSpell) length(unsent int) time.Duration {
	if q.start.IsZero() || unsent != q.unsent {
		q.start, q.unsent = time.Now(), unsent
		return 0
	}
	return time.Since(q.start)
}

// idle gives back what a quiet client does not need, or ends a connection that is stuck.
func (c *connection) idle(quiet *quietSpell) error {
	server := c.session.server
	unsent, _ := c.outbox.status()
	switch length := quiet.length(unsent); {
	case length == 0: // The deadline may be from long before the last request.
		return nil
	case length < server.limits.StallTimeout:
	case c.parser.Pending():
		return fmt.Errorf("%w for %v (stall_timeout)", errHalfSent, server.limits.StallTimeout)
	case unsent > 0 && !server.memory.Fits(memory.Data, int64(unsent)):
		return fmt.Errorf("%w, and memory is short", errUnreadReplies)
	}
	c.busy.Lock()
	defer c.busy.Unlock()
	c.trim()
	c.noteMemory()
	return nil
}

func (c *connection) trim() {
	c.parser.Trim()
	c.session.trim()
}

// noteMemory comes after each batch.
func (c *connection) noteMemory() {
	s := c.session
	bytes := c.parser.Bytes() + c.backlog.Cap() + s.bytes()
	s.hold(bytes)
	unsent, _ := c.outbox.status()
	c.holdsMemory = bytes+unsent > smallBytes
}
