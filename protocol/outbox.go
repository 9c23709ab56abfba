package protocol

import (
	"slices"
	"sync"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/protocol/socket"
)

// outbox sends replies without ever blocking the reading of requests. Some
// clients write a whole pipeline before they read, and would deadlock.
type outbox struct {
	conn   *socket.Conn
	memory *memory.Gauge

	// mu guards the fields below.
	mu     sync.Mutex
	queue  [][]byte
	unsent int // queued or being written; while not 0, drain is running
	failed bool
}

// worthKeeping returns a buffer emptied, or nil if it is too large.
func worthKeeping(buf []byte) []byte {
	if cap(buf) > 4*repliesPerSend {
		return nil
	}
	return buf[:0]
}

// send returns what is worth keeping of the buffer. One that is not is queued as it is.
func (o *outbox) send(buf []byte) (emptied []byte) {
	emptied = worthKeeping(buf)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsent == 0 {
		buf = buf[o.conn.WriteNow(buf):]
	}
	switch last := len(o.queue) - 1; {
	case o.failed || len(buf) == 0:
		return emptied
	case emptied == nil:
		o.queue = slices.AppendSeq(o.queue, slices.Chunk(buf, repliesPerSend))
	case last >= 0 && len(o.queue[last]) < repliesPerSend:
		o.queue[last] = append(o.queue[last], buf...)
	default:
		o.queue = append(o.queue, slices.Clone(buf))
	}
	if o.unsent == 0 {
		go o.drain()
	}
	o.count(len(buf))
	return emptied
}

func (o *outbox) count(bytes int) {
	o.unsent += bytes
	o.memory.Add(memory.Work, int64(bytes))
}

func (o *outbox) status() (unsent int, failed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unsent, o.failed
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.unsent > 0 && !o.failed {
		piece := o.queue[0]
		o.queue[0], o.queue = nil, o.queue[1:]
		o.mu.Unlock()
		_, err := o.conn.Write(piece)
		o.mu.Lock()
		o.failed = err != nil
		o.count(-len(piece))
	}
	o.count(-o.unsent)
	o.queue = nil
}
