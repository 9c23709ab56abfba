package socket

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls skip the system's file layer. They never block, so Go's scheduler need not know of them.

func receive(fd uintptr, space []byte) (int, error) { return call(unix.SYS_RECVFROM, fd, space) }
func send(fd uintptr, data []byte) (int, error)     { return call(unix.SYS_SENDTO, fd, data) }

func call(number, fd uintptr, bytes []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&bytes[0])), uintptr(len(bytes)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
