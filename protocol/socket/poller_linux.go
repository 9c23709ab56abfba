package socket

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MaxEvents is the most that one poll reports.
const MaxEvents = 64

// noID is that of the event that stops a poller.
const noID = -1

// Poller tells which of its connections have new input.
type Poller struct{ epoll, stop int }

// NewPoller fails with [errors.ErrUnsupported] on systems other than Linux.
func NewPoller() (*Poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	p := &Poller{epoll, stop}
	if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, stop, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: noID}); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Poll appends to events. Even if it is to wait for the first, it may return with none.
func (p *Poller) Poll(events []Event, wait bool) []Event {
	var found [MaxEvents]unix.EpollEvent
	var n int
	if wait {
		n, _ = unix.EpollWait(p.epoll, found[:], -1) // Only a signal makes it fail.
	} else if count, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll), uintptr(unsafe.Pointer(&found)), MaxEvents, 0, 0, 0); errno == 0 {
		n = int(count)
	}
	for _, e := range found[:max(n, 0)] {
		if e.Fd != noID {
			events = append(events, Event{e.Fd, e.Events&^unix.EPOLLIN != 0})
		}
	}
	return events
}

// Stop keeps any Poll from waiting, now and later.
func (p *Poller) Stop() {
	_, _ = unix.Write(p.stop, []byte{7: 1}) // A counter that is never read has room for one write.
}

// Close comes after the last Poll, when every connection has left.
func (p *Poller) Close() error { return errors.Join(unix.Close(p.epoll), unix.Close(p.stop)) }

// Yield lets another thread have the core, if one is waiting for it.
func Yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// add watches a copy of a descriptor and returns it, or else -1.
func (p *Poller) add(original uintptr, id int32) int {
	fd, err := unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	if p.watch(fd, id) != nil {
		_ = unix.Close(fd)
		return -1
	}
	return fd
}

func (p *Poller) watch(fd int, id int32) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLPRI | unix.EPOLLRDHUP | unix.EPOLLET, Fd: id})
}

func (p *Poller) remove(fd int) {
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, fd, nil) // It fails only for what was never added.
}

func endOutput(fd uintptr) error { return unix.Shutdown(int(fd), unix.SHUT_WR) }
