package protocol

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ffkv/ffkv/engine/memory"
)

const (
	// flowPoll is how often a waiting connection looks at its outbox.
	flowPoll = 10 * time.Millisecond
	// readAheadStep is the least that the backlog grows by.
	readAheadStep = 64 << 10
)

var errUnreadReplies = errors.New("the client reads no replies")

func (c *connection) mustWait(unsent int) bool {
	server := c.session.server
	return unsent > server.limits.UnreadReplyBytes || unsent > smallBytes && !server.memory.Fits(memory.Work, int64(unsent))
}

// waitForRoom returns once the client has read enough. A client that reads
// nothing may be waiting to finish its writes, so its requests are taken in.
func (c *connection) waitForRoom() error {
	unsent, failed := c.outbox.status()
	if c.session.user == guest && unsent > guestRequestBytes {
		return errUnreadReplies
	}
	var quiet quietSpell
	for limits := &c.session.server.limits; c.mustWait(unsent) && !failed && !c.session.ended(); unsent, failed = c.outbox.status() {
		c.session.trim()
		c.noteMemory()
		switch length := quiet.length(unsent); {
		case c.interrupted.Load():
			return errPeerGone
		case length == 0:
		case c.readAhead() > 0:
			quiet.start = time.Now()
			continue
		case length > limits.StallTimeout:
			return fmt.Errorf("%w: it has left %d MiB unread, with %d MiB of requests behind them (%s)", errUnreadReplies,
				unsent>>20, c.backlog.Len()>>20, map[bool]string{true: "max_unread_reply_bytes", false: "max_memory"}[unsent > limits.UnreadReplyBytes])
		}
		time.Sleep(flowPoll)
	}
	if failed {
		return errPeerGone
	}
	return nil
}

// readAhead reads for a moment, if there is room.
func (c *connection) readAhead() (n int) {
	room := c.session.server.limits.WaitingRequestBytes - c.backlog.Len()
	if room <= 0 {
		return 0
	}
	if c.backlog.Available() < readAheadStep {
		if c.session.reserve(2*c.backlog.Cap()+readAheadStep) != nil {
			return 0
		}
		c.backlog.Grow(readAheadStep)
	}
	space := c.backlog.AvailableBuffer()
	space = space[:min(room, cap(space))]
	c.setReadDeadline(time.Now().Add(flowPoll))
	n, _ = io.ReadFull(c.conn, space) // If the client is gone, a write finds that out.
	c.setReadDeadline(time.Time{})
	c.backlog.Write(space[:n])
	return n
}

// flush waits while the client goes on taking its last replies.
func (c *connection) flush() {
	var quiet quietSpell
	for unsent, failed := c.outbox.status(); unsent > 0 && !failed; unsent, failed = c.outbox.status() {
		if quiet.length(unsent) > c.session.server.limits.StallTimeout {
			return
		}
		time.Sleep(flowPoll)
	}
}
