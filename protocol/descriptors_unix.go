//go:build unix

package protocol

import (
	"math"
	"syscall"
)

// DescriptorLimit is how many files and sockets the process may have open.
func DescriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
