package main

import (
	"syscall"
	"time"
)

// shortenNaps is for Go's scheduler, which naps for 3 µs before it takes over a goroutine that another thread has woken.
// By default Linux makes that 53, in which a core is idle. The call does nothing in a build with cgo.
func shortenNaps() {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(time.Microsecond), 0)
}
