package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache drops a file from the system's cache.
func uncache(file *os.File) error {
	if err := file.Sync(); err != nil {
		return err
	}
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}
