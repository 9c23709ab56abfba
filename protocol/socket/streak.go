package socket

import (
	"iter"
	"syscall"
)

// streak belongs to whoever reads. Its next reads into space.
type streak struct {
	next  func() (int, bool)
	stop  func()
	space []byte
}

// StartStreak makes a Read that follows a short one wait for more input at once. An ordinary
// Read first asks the system, mostly in vain. The streak lasts until EndStreak, or a Read that fails.
//
// It misses an end of input that came together with the last bytes, so the caller must set a
// read deadline, and read again after it.
func (c *Conn) StartStreak() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave()
	if s, raw := &c.streak, c.raw; raw != nil && s.next == nil {
		s.next, s.stop = iter.Pull(func(yield func(int) bool) { s.reads(raw, yield) })
	}
}

// EndStreak must not overlap a Read.
func (c *Conn) EndStreak() { c.streak.end() }

func (s *streak) end() {
	if s.next != nil {
		s.stop()
		s.next, s.stop = nil, nil
	}
}

// read returns 0 if there is no streak, or no longer. An ordinary read will find out why.
func (s *streak) read(space []byte) int {
	if s.next == nil || len(space) == 0 {
		return 0
	}
	s.space = space
	n, ok := s.next()
	if s.space = nil; !ok {
		s.end()
	}
	return n
}

// reads stays within one RawConn.Read, since each new one forgets that input has been signalled.
func (s *streak) reads(raw syscall.RawConn, yield func(int) bool) {
	_ = raw.Read(func(fd uintptr) (done bool) {
		for {
			n, err := receive(fd, s.space)
			if n <= 0 {
				return err != syscall.EAGAIN //nolint:errorlint // It is a bare Errno.
			}
			if short := n < len(s.space); !yield(n) {
				return true
			} else if short {
				return false
			}
		}
	})
}
