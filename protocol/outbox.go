package protocol

import (
	"fmt"
	"net"
	"sync"
)

const maxUnreadReplies = 256 << 20

var errUnreadReplies = fmt.Errorf("the client left over %d MiB of replies unread", maxUnreadReplies>>20)

// outbox sends replies without ever blocking the reading of requests. Some
// clients write a whole pipeline before they read, and would deadlock.
type outbox struct {
	conn net.Conn
	// writeNow sends what the socket takes at once, and returns how much.
	writeNow func([]byte) int

	// mu guards the fields below.
	mu      sync.Mutex
	queue   []byte
	unsent  int // queued or being written; while not 0, drain is running
	failed  bool
	drained sync.WaitGroup
}

func newOutbox(conn net.Conn) *outbox { return &outbox{conn: conn, writeNow: immediateWriter(conn)} }

func (o *outbox) send(replies []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failed {
		return errPeerGone
	}
	if o.unsent > maxUnreadReplies {
		return errUnreadReplies
	}
	if o.unsent == 0 {
		if replies = replies[o.writeNow(replies):]; len(replies) == 0 {
			return nil
		}
		o.drained.Go(o.drain)
	}
	o.queue = append(o.queue, replies...)
	o.unsent += len(replies)
	return nil
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.unsent > 0 && !o.failed {
		data := o.queue
		o.queue = nil
		o.mu.Unlock()
		_, err := o.conn.Write(data)
		o.mu.Lock()
		o.unsent, o.failed = o.unsent-len(data), err != nil
	}
}

func writeNothing([]byte) int { return 0 }
