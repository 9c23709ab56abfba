package protocol

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// flowLimits bound a connection whose client does not keep up with its replies.
type flowLimits struct {
	// Beyond so many bytes of unread replies, its commands wait.
	unreadReplies int
	// waitingRequests is how many bytes of them the server holds meanwhile.
	waitingRequests int
	// patience is how long the client may then go on without reading.
	patience time.Duration
}

var defaultFlowLimits = flowLimits{unreadReplies: 64 << 20, waitingRequests: 1 << 30, patience: 30 * time.Second}

// flowPoll is how often a waiting connection looks at its outbox.
const flowPoll = 10 * time.Millisecond

var errUnreadReplies = errors.New("the client reads no replies")

// waitForRoom returns once the client has read enough. A client that reads
// nothing may be waiting to finish its writes, so its requests are taken in.
func (c *connection) waitForRoom(limits flowLimits) error {
	unsent, failed := c.outbox.status()
	var before int
	var lastProgress time.Time
	for ; unsent > limits.unreadReplies && !failed && !c.session.ended(); unsent, failed = c.outbox.status() {
		progress := unsent != before
		switch room := limits.waitingRequests - c.backlog.Len(); {
		case c.interrupted.Load():
			return errPeerGone
		case progress:
			before, lastProgress = unsent, time.Now()
		case room > 0 && c.readAhead(room):
			lastProgress = time.Now()
			continue
		case time.Since(lastProgress) > limits.patience:
			return fmt.Errorf("%w: it has left %d MiB unread, with %d MiB of requests behind them", errUnreadReplies, unsent>>20, c.backlog.Len()>>20)
		}
		time.Sleep(flowPoll)
	}
	if failed {
		return errPeerGone
	}
	return nil
}

// readAhead reads for a moment, and reports whether more may come.
func (c *connection) readAhead(most int) (open bool) {
	_ = c.conn.SetReadDeadline(time.Now().Add(flowPoll)) // It fails only on a closed connection, as the read will.
	_, err := io.CopyN(&c.backlog, c.conn, int64(most))
	_ = c.conn.SetReadDeadline(time.Time{})
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}
