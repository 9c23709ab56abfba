// Package socket spares a connection system calls, which are most of what a small request costs.
package socket

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// stream is a connection as Go's own poller serves it.
type stream interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// Conn is a [net.Conn] that can also write without waiting, read in a streak, or join a [Poller].
type Conn struct {
	local, remote net.Addr
	streak        streak

	// mu guards the fields below, and keeps the descriptor open during a call that does not wait.
	mu     sync.Mutex
	stream stream          // nil while it has joined a poller
	raw    syscall.RawConn // nil if there is no descriptor to use
	joined membership
	closed bool

	// These are for WriteNow, so that it does not allocate.
	writeOnce func(fd uintptr) bool
	data      []byte
	written   int
}

// New takes any connection, which must be used through the result from then on. One that is not a socket gains nothing.
func New(conn net.Conn) *Conn {
	c := &Conn{local: conn.LocalAddr(), remote: conn.RemoteAddr()}
	c.use(conn)
	c.writeOnce = func(fd uintptr) bool {
		c.written, _ = send(fd, c.data)
		return true
	}
	return c
}

func (c *Conn) use(s stream) {
	c.stream = s
	if socket, ok := s.(syscall.Conn); ok {
		c.raw, _ = socket.SyscallConn() // It fails only for a connection that was never open.
	}
}

// ordinary is for a call that may wait.
func (c *Conn) ordinary() stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leave()
}

// WriteNow sends what the socket takes at once, and returns how much.
// It leaves an error for an ordinary Write to find, which it must not overlap.
func (c *Conn) WriteNow(data []byte) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.raw == nil || len(data) == 0 {
		return 0
	}
	if c.data, c.written = data, 0; c.stream == nil {
		c.writeOnce(uintptr(c.joined.fd))
	} else {
		_ = c.raw.Write(c.writeOnce)
	}
	c.data = nil
	return max(c.written, 0)
}

func (c *Conn) Read(space []byte) (int, error) {
	if n := c.streak.read(space); n > 0 {
		return n, nil
	}
	return c.ordinary().Read(space)
}

func (c *Conn) Write(data []byte) (int, error) { return c.ordinary().Write(data) }

// Close waits for a streak to end.
func (c *Conn) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	return c.ordinary().Close()
}

// CloseWrite tells the other end that nothing more will come.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn, ok := c.leave().(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	err := errors.ErrUnsupported
	if c.raw != nil {
		_ = c.raw.Control(func(fd uintptr) { err = endOutput(fd) }) // It fails only once the connection is closed.
	}
	return err
}

// LocalAddr is that of [net.Conn].
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr is that of [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// SetReadDeadline is that of [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error { return c.ordinary().SetReadDeadline(t) }

// SetWriteDeadline is that of [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.ordinary().SetWriteDeadline(t) }

// SetDeadline is that of [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
