package protocol

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/protocol/socket"
)

// errPeerGone ends a connection without a word in the log.
var errPeerGone = errors.New("the client is gone")

type connection struct {
	// conn is the socket or, after a handshake, TLS on it.
	conn    net.Conn
	socket  *socket.Conn
	backlog bytes.Buffer // requests that were read ahead
	parser  resp.Parser
	outbox  *outbox
	// A connection that holds memory, has half a request, or is in a streak, reads with a deadline.
	holdsMemory, polling bool
	reads                int           // since firstRead, or since the last deadline ended
	firstRead            time.Duration // on the server's clock
	loginTimer           *time.Timer
	looped               looped

	// busy guards the session, batch and over. It is held from a read until its replies
	// are in the outbox, so that nothing else that is sent can overtake them.
	busy    sync.Mutex
	session *session
	batch   batch
	over    bool

	interrupted atomic.Bool
}

func newConnection(server *Server, conn net.Conn) *connection {
	s := newSession(server)
	s.id, s.opened = server.lastID.Add(1), time.Now()
	s.address, s.localAddress = conn.RemoteAddr().String(), conn.LocalAddr().String()
	if conn.LocalAddr().Network() == "unix" { // As in Redis.
		s.localAddress += ":0"
		s.address = s.localAddress
	}
	s.publish()
	c := &connection{socket: socket.New(conn), session: s}
	s.close = func() { go c.socket.Close() } // Close waits for a streak, which may wait for the caller.
	c.conn, c.outbox = c.socket, &outbox{conn: c.socket, memory: server.memory}
	c.parser = resp.Parser{MaxBytes: server.limits.RequestBytes, MaxArguments: server.limits.Arguments, Admit: s.reserve}
	s.tracking.wake = c.sendInvalidations
	return c
}

// interrupt may be called from any goroutine. Setting a deadline fails only on
// a connection that is already closed.
func (c *connection) interrupt() {
	c.interrupted.Store(true)
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(farewellTime))
}

// serve returns why the server ended the connection, or nil if it just ended.
func (c *connection) serve(encrypted bool) (err error) {
	if c.followLogin(); encrypted {
		err = c.handshake()
	}
	for err == nil && !c.session.ended() {
		if c.joinLoop() {
			err = c.serveInLoop()
		} else {
			err = c.serveOneRead()
		}
	}
	c.busy.Lock()
	if c.over = true; c.loginTimer != nil {
		c.loginTimer.Stop()
	}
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
	c.setReadDeadline(time.Time{})
	inputEnded := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, c.socket) // Closing the connection ends it.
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
		c.session.followAccess()
		c.session.writeInvalidations()
		c.sendReplies()
	}
	// Invalidations cannot wait, as commands do.
	if unsent, _ := c.outbox.status(); unsent > c.session.server.limits.UnreadReplyBytes+c.session.server.limits.ReplyBytes {
		c.session.close()
	}
}

func (c *connection) sendReplies() {
	if c.interrupted.Load() {
		c.interrupt() // The client's time starts when the replies are ready.
	}
	out := &c.session.out
	if c.session.credentials.encrypted {
		_, _ = c.conn.Write(out.Buf) // The outbox takes the records, and knows of a failure.
		out.Buf = worthKeeping(out.Buf)
	} else {
		out.Buf = c.outbox.send(out.Buf)
	}
}
