//go:build unix

package protocol

import (
	"math"
	"syscall"
)

// descriptorLimit is how many files and sockets the process may have open.
func descriptorLimit() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int64(min(limit.Cur, math.MaxInt32))
}
