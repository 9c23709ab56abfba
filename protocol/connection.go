package protocol

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

// errPeerGone ends a connection without a word in the log.
var errPeerGone = errors.New("the client is gone")

type connection struct {
	conn   net.Conn
	parser resp.Parser
	outbox *outbox

	interrupted atomic.Bool
}

func newConnection(conn net.Conn) *connection {
	return &connection{conn: conn, outbox: newOutbox(conn)}
}

// interrupt may be called from any goroutine. Setting a deadline fails only on
// a connection that is already closed.
func (c *connection) interrupt() {
	c.interrupted.Store(true)
	_ = c.conn.SetReadDeadline(time.Now())
	_ = c.conn.SetWriteDeadline(time.Now().Add(farewellTime))
}

// serve returns why the server ended the connection, or nil if it just ended.
func (c *connection) serve(s *session) (err error) {
	for err == nil && !s.quit {
		err = c.serveOneRead(s)
	}
	if !errors.Is(err, errUnreadReplies) {
		c.hangUp()
	}
	if errors.Is(err, errPeerGone) {
		return nil
	}
	return err
}

// hangUp sees the last replies out. It discards input meanwhile, because the
// client may not read until it has finished writing, and because closing a
// socket with unread input throws away the output that has not left yet.
func (c *connection) hangUp() {
	_ = c.conn.SetReadDeadline(time.Time{})
	inputEnded := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, c.conn) // Closing the connection ends it.
		close(inputEnded)
	}()
	c.outbox.drained.Wait()
	if socket, ok := c.conn.(interface{ CloseWrite() error }); ok && socket.CloseWrite() == nil {
		select {
		case <-inputEnded:
		case <-time.After(lingerTime):
		}
	}
}

func (c *connection) serveOneRead(s *session) error {
	n, err := c.conn.Read(c.parser.Space())
	if err != nil {
		return errPeerGone
	}
	commands, framingErr := c.parser.Parse(n)
	for len(commands) > 0 && !s.quit {
		commands = s.execute(commands)
		if err := s.db.Wait(); err != nil {
			// None of these replies holds.
			s.out.Buf = s.out.Buf[:0]
			return c.refuse(s, err)
		}
		if err := c.sendReplies(s); err != nil {
			return err
		}
	}
	if framingErr != nil && !s.quit {
		return c.refuse(s, framingErr)
	}
	return nil
}

// refuse tells the client why the connection ends, and returns that reason.
func (c *connection) refuse(s *session, reason error) error {
	s.writeError(reason)
	_ = c.sendReplies(s) // The connection ends either way.
	return reason
}

func (c *connection) sendReplies(s *session) error {
	if c.interrupted.Load() {
		c.interrupt() // The client's time starts when the replies are ready.
	}
	err := c.outbox.send(s.out.Buf)
	if s.out.Buf = s.out.Buf[:0]; cap(s.out.Buf) > 4*repliesPerSend {
		s.out.Buf = nil
	}
	return err
}
