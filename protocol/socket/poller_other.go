//go:build !linux

package socket

import "errors"

// MaxEvents is the most that one poll reports.
const MaxEvents = 1

// Poller exists only on Linux, so none of its methods is ever called.
type Poller struct{ poller }

type poller interface {
	Poll(events []Event, wait bool) []Event
	Stop()
	Close() error
	add(original uintptr, id int32) int
	watch(fd int, id int32) error
	remove(fd int)
}

// NewPoller fails.
func NewPoller() (*Poller, error) { return nil, errors.ErrUnsupported }

// Yield does nothing.
func Yield() {}

func endOutput(uintptr) error { return errors.ErrUnsupported }
