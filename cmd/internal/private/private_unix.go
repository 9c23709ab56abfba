//go:build unix

// Package private keeps what a program makes from other users.
package private

import "syscall"

// Files makes every file, directory and socket from now on private to its owner.
func Files() { syscall.Umask(0o077) }
