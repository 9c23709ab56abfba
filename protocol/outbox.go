package protocol

import (
	"bytes"
	"net"
	"sync"
)

// outbox sends replies without ever blocking the reading of requests. Some
// clients write a whole pipeline before they read, and would deadlock.
type outbox struct {
	conn net.Conn
	// writeNow sends what the socket takes at once, and returns how much.
	writeNow func([]byte) int

	// mu guards the fields below.
	mu      sync.Mutex
	queue   bytes.Buffer
	unsent  int // queued or being written; while not 0, drain is running
	failed  bool
	drained sync.WaitGroup
}

func newOutbox(conn net.Conn) *outbox { return &outbox{conn: conn, writeNow: immediateWriter(conn)} }

func (o *outbox) send(replies []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failed || len(replies) == 0 {
		return
	}
	if o.unsent == 0 {
		if replies = replies[o.writeNow(replies):]; len(replies) == 0 {
			return
		}
		o.drained.Go(o.drain)
	}
	o.queue.Write(replies)
	o.unsent += len(replies)
}

func (o *outbox) status() (unsent int, failed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unsent, o.failed
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	var piece []byte
	for o.unsent > 0 && !o.failed {
		piece = append(piece[:0], o.queue.Next(repliesPerSend)...)
		o.mu.Unlock()
		_, err := o.conn.Write(piece)
		o.mu.Lock()
		o.unsent, o.failed = o.unsent-len(piece), err != nil
	}
	o.queue = bytes.Buffer{}
}

func writeNothing([]byte) int { return 0 }
