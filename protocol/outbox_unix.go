//go:build unix

package protocol

import (
	"net"
	"syscall"
)

// immediateWriter returns a function that writes to conn without waiting. It
// leaves errors for the ordinary write that follows to find.
func immediateWriter(conn net.Conn) func([]byte) int {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return writeNothing
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return writeNothing
	}
	var data []byte
	var written int
	once := func(fd uintptr) (done bool) {
		written, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(replies []byte) int {
		data, written = replies, 0
		_ = raw.Write(once)
		data = nil
		return max(written, 0)
	}
}
