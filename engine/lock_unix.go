//go:build unix

package engine

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// lockShared excludes the lock that [vfs.FS.Lock] takes, until the file is closed.
func lockShared(file vfs.File) error {
	if file.Fd() == vfs.InvalidFd {
		return nil
	}
	return unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
}
