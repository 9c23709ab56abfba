package protocol

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/protocol/resp"
)

// errPeerGone ends a connection without a word in the log.
var errPeerGone = errors.New("the client is gone")

type connection struct {
	conn    net.Conn
	backlog bytes.Buffer // requests that were read ahead
	parser  resp.Parser
	outbox  *outbox
	// A connection that holds memory, or has half a request, reads with a deadline.
	holdsMemory, polling bool

	// busy guards the session and over. It is held from a read until its replies
	// are in the outbox, so that nothing else that is sent can overtake them.
	busy    sync.Mutex
	session *session
	over    bool

	interrupted atomic.Bool
}

func newConnection(server *Server, conn net.Conn) *connection {
	s := newSession(server)
	s.id, s.opened, s.close = server.lastID.Add(1), time.Now(), conn.Close
	s.address, s.localAddress = conn.RemoteAddr().String(), conn.LocalAddr().String()
	s.publish()
	c := &connection{conn: conn, outbox: newOutbox(conn, server.memory), session: s}
	c.parser = resp.Parser{MaxBytes: server.limits.RequestBytes, MaxArguments: server.limits.Arguments, Admit: s.reserve}
	s.tracking.wake = c.sendInvalidations
	return c
}

// interrupt may be called from any goroutine. Setting a deadline fails only on
// a connection that is already closed.
func (c *connection) interrupt() {
	c.interrupted.Store(true)
	_ = c.conn.SetReadDeadline(time.Now())
	_ = c.conn.SetWriteDeadline(time.Now().Add(farewellTime))
}

// serve returns why the server ended the connection, or nil if it just ended.
func (c *connection) serve() (err error) {
	for err == nil && !c.session.ended() {
		err = c.serveOneRead()
	}
	c.busy.Lock()
	c.over = true
	c.session.endTransaction()
	c.session.tracking.stop()
	c.session.db.EndTransfers()
	c.parser, c.backlog = resp.Parser{}, bytes.Buffer{}
	c.session.trim()
	c.session.hold(0)
	c.busy.Unlock()
	if c.session.shutdown {
		c.interrupt() // Its unread replies must not hold the shutdown up.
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
	c.flush()
	// Whoever asked for a shutdown takes the end of the connection to mean that it is done.
	if socket, ok := c.conn.(interface{ CloseWrite() error }); ok && !c.session.shutdown && socket.CloseWrite() == nil {
		select {
		case <-inputEnded:
		case <-time.After(lingerTime):
		}
	}
}

func (c *connection) serveOneRead() error {
	n, err := c.read()
	if errors.Is(err, errPeerGone) || errors.Is(err, errUnreadReplies) {
		return err
	}
	c.busy.Lock()
	defer c.busy.Unlock()
	if err != nil {
		return c.refuse(err)
	}
	s := c.session
	commands, framingErr := c.parser.Parse(n)
	for len(commands) > 0 && !s.ended() {
		commands = s.execute(commands)
		s.publish()
		if err := s.db.Wait(); err != nil {
			// None of these replies holds.
			s.out.Buf = s.out.Buf[:0]
			return c.refuse(err)
		}
		c.sendReplies()
		c.noteMemory()
		if err := c.waitForRoom(); err != nil {
			return err
		}
	}
	if framingErr != nil && !s.ended() {
		return c.refuse(framingErr)
	}
	if c.holdsMemory && !s.server.memory.Fits(memory.Data, 0) {
		c.trim()
	}
	c.noteMemory()
	return nil
}

// refuse tells the client why the connection ends, and returns that reason.
func (c *connection) refuse(reason error) error {
	c.session.writeError(reason)
	c.sendReplies()
	return reason
}

func (c *connection) sendInvalidations() {
	c.busy.Lock()
	defer c.busy.Unlock()
	if !c.over {
		c.session.writeInvalidations()
		c.sendReplies()
	}
	// Invalidations cannot wait, as commands do.
	if unsent, _ := c.outbox.status(); unsent > c.session.server.limits.UnreadReplyBytes+c.session.server.limits.ReplyBytes {
		_ = c.conn.Close()
	}
}

func (c *connection) sendReplies() {
	if c.interrupted.Load() {
		c.interrupt() // The client's time starts when the replies are ready.
	}
	c.session.out.Buf = c.outbox.send(c.session.out.Buf)
}
