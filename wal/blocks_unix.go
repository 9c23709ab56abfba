//go:build unix

package wal

import (
	"io/fs"
	"syscall"
)

// allocatedBytes is the disk space that a file has, or 0 if that is unknown.
func allocatedBytes(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return 0
}
