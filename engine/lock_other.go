//go:build !unix

package engine

import "github.com/cockroachdb/pebble/v2/vfs"

// lockShared has nothing to do: on Windows, a locked file cannot be opened, nor an open one locked.
func lockShared(vfs.File) error { return nil }
