package protocol

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/protocol/resp"
)

// Limits bound what clients can ask of a server. A zero field means its default.
type Limits struct {
	// RequestBytes, Arguments and ReplyBytes bound one command.
	RequestBytes, Arguments, ReplyBytes int
	// Connections is lowered to what the limit on open files allows.
	Connections int
	// Beyond UnreadReplyBytes a connection's commands wait, and up to WaitingRequestBytes of them are read ahead.
	UnreadReplyBytes, WaitingRequestBytes int
	// TransactionBytes bounds what a connection has queued, and separately what it watches.
	TransactionBytes int
	// TrackedKeys is for all connections. Beyond it, the one that tracks the most gets invalidations for some.
	TrackedKeys int
	// StallTimeout is how long a client may do nothing in the middle of a request, or while its commands wait.
	StallTimeout time.Duration
}

// WithDefaults fills in the fields that are zero.
func (l Limits) WithDefaults() Limits {
	return Limits{
		RequestBytes: cmp.Or(l.RequestBytes, resp.MaxRequestBytes), Arguments: cmp.Or(l.Arguments, resp.MaxArguments),
		ReplyBytes: cmp.Or(l.ReplyBytes, 1<<30), Connections: cmp.Or(l.Connections, 10_000),
		UnreadReplyBytes: cmp.Or(l.UnreadReplyBytes, 64<<20), WaitingRequestBytes: cmp.Or(l.WaitingRequestBytes, 1<<30),
		TransactionBytes: cmp.Or(l.TransactionBytes, 1<<30), TrackedKeys: cmp.Or(l.TrackedKeys, 1_000_000),
		StallTimeout: cmp.Or(l.StallTimeout, time.Minute),
	}
}

// smallBytes is a request, reply or transaction that gets its memory however
// little there is, so that nobody can keep others from looking and deleting.
const smallBytes = resp.FreeBytes

func overLimit(what string, limit int, setting string) error {
	return fmt.Errorf("%s is limited to %s (%s)", what, humanize.IBytes(uint64(limit)), setting)
}

// reserve comes before a buffer grows. The next call of hold corrects it.
func (s *session) reserve(bytes int) error {
	err := s.server.memory.Check(memory.Work, int64(bytes))
	if err == nil {
		s.hold(s.held + bytes)
	}
	return err
}

// hold tells the gauge how much the connection's buffers take.
func (s *session) hold(bytes int) {
	s.server.memory.Add(memory.Work, int64(bytes-s.held))
	s.held = bytes
}

// bytes is what the session keeps between commands.
func (s *session) bytes() int {
	return cap(s.out.Buf) + cap(s.page) + resp.WordBytes*(cap(s.items)+cap(s.keys)) + s.transaction.bytes + s.watch.bytes + s.db.Bytes()
}

// trim lets go of what the session keeps only for speed.
func (s *session) trim() {
	s.out.Buf, s.page, s.items, s.keys = nil, nil, nil, nil
	s.db.Trim()
}

// admitReply is [resp.Writer.Admit].
func (s *session) admitReply(length, capacity int) error {
	if limit := s.server.limits.ReplyBytes; length-s.replyStart > limit || s.joined && length-s.out.Unchecked > 4*repliesPerSend {
		return overLimit("a reply", limit, "max_reply_bytes")
	}
	if capacity == 0 {
		return nil
	}
	err := s.reserve(capacity << oneIf(s.credentials.encrypted)) // Encrypting copies it.
	// A large buffer that has been outgrown goes on counting, since the collector may be slow to free it.
	if err == nil && cap(s.out.Buf) <= 4<<20 {
		s.hold(s.held - cap(s.out.Buf))
	}
	return err
}
