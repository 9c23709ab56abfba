// Package socket spares a connection system calls, which are most of what a small request costs.
package socket

import (
	"errors"
	"iter"
	"net"
	"syscall"
)

// Conn is a connection that can read in a streak, and write without waiting.
type Conn struct {
	net.Conn
	raw syscall.RawConn // nil if there is no descriptor to use

	// These are for a streak. next reads into space.
	next  func() (int, bool)
	stop  func()
	space []byte

	// These are for WriteNow, so that it does not allocate.
	writeOnce func(fd uintptr) bool
	data      []byte
	written   int
}

// New takes any connection. One that is not a socket gains nothing.
func New(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	if socket, ok := conn.(syscall.Conn); ok {
		c.raw, _ = socket.SyscallConn() // It fails only for a connection that was never open.
	}
	c.writeOnce = func(fd uintptr) bool {
		c.written, _ = send(fd, c.data)
		return true
	}
	return c
}

// WriteNow sends what the socket takes at once, and returns how much.
// It leaves an error for an ordinary Write to find. Calls must not overlap.
func (c *Conn) WriteNow(data []byte) int {
	if c.raw == nil || len(data) == 0 {
		return 0
	}
	c.data, c.written = data, 0
	_ = c.raw.Write(c.writeOnce)
	c.data = nil
	return max(c.written, 0)
}

// StartStreak makes a Read that follows a short one wait for more input at once. An ordinary
// Read first asks the system, mostly in vain. The streak lasts until EndStreak, or a Read that fails.
//
// It misses an end of input that came together with the last bytes, so the caller must set a
// read deadline, and read again after it. Close waits for a streak to end.
func (c *Conn) StartStreak() {
	if c.raw != nil && c.next == nil {
		c.next, c.stop = iter.Pull(c.reads)
	}
}

// EndStreak must not overlap a Read.
func (c *Conn) EndStreak() {
	if c.next != nil {
		c.stop()
		c.next, c.stop = nil, nil
	}
}

// reads stays within one RawConn.Read, since each new one forgets that input has been signalled.
func (c *Conn) reads(yield func(int) bool) {
	_ = c.raw.Read(func(fd uintptr) (done bool) {
		for {
			n, err := receive(fd, c.space)
			if n <= 0 {
				return err != syscall.EAGAIN //nolint:errorlint // It is a bare Errno.
			}
			if short := n < len(c.space); !yield(n) {
				return true
			} else if short {
				return false
			}
		}
	})
}

func (c *Conn) Read(space []byte) (int, error) {
	if c.next != nil && len(space) > 0 {
		c.space = space
		n, ok := c.next()
		if c.space = nil; ok {
			return n, nil
		}
		c.EndStreak() // The ordinary way will find out why.
	}
	return c.Conn.Read(space)
}

// CloseWrite tells the other end that nothing more will come.
func (c *Conn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
