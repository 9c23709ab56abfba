package socket

import (
	"os"
	"syscall"
)

// Event says that input has come for the connection that joined with an ID.
type Event struct {
	ID int32
	// Ended is for input that has an end, an error or an urgent byte. A read stops there, and no other event may follow.
	Ended bool
}

// membership is that of a connection in a poller.
type membership struct {
	poller *Poller
	fd     int
	id     int32
	left   func()
}

// Join has p report the connection's input from now on, and what is waiting. It drops the deadlines, and must not overlap a
// Read or a Write. Go's own poller lets go of the connection, or it would wake a thread for the same input.
//
// Any call but WriteNow, ReadNow and Recheck makes the connection leave again. It then calls left, which must not use it.
func (c *Conn) Join(p *Poller, id int32, left func()) bool {
	c.streak.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	fd := -1
	if c.raw != nil && c.stream != nil && !c.closed {
		_ = c.raw.Control(func(original uintptr) { fd = p.add(original, id) }) // If it fails, there is no copy.
	}
	if fd < 0 {
		return false
	}
	_ = c.stream.Close() // The copy keeps the socket open.
	c.stream, c.joined = nil, membership{p, fd, id, left}
	return true
}

// Leave returns the connection to Go's own poller, if it has joined another.
func (c *Conn) Leave() { c.ordinary() }

// leave is called with mu.
func (c *Conn) leave() stream {
	if m := c.joined; c.stream == nil {
		m.poller.remove(m.fd)
		c.use(os.NewFile(uintptr(m.fd), "socket"))
		c.joined = membership{}
		m.left()
	}
	return c.stream
}

// ReadNow takes what has arrived, which may be nothing. It returns false if the connection is in no poller, or an ordinary Read has
// to find out what is wrong with it.
func (c *Conn) ReadNow(space []byte) (n int, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stream != nil {
		return 0, false
	}
	n, err := receive(uintptr(c.joined.fd), space)
	if n <= 0 && err != syscall.EAGAIN { //nolint:errorlint // It is a bare Errno.
		c.leave()
	}
	return max(n, 0), c.stream == nil
}

// Recheck has p, which may be another poller, report input that is still waiting. It returns false if the connection is in none.
func (c *Conn) Recheck(p *Poller) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := &c.joined; c.stream == nil {
		m.poller.remove(m.fd)
		if m.poller = p; p.watch(m.fd, m.id) != nil {
			c.leave()
		}
	}
	return c.stream == nil
}
