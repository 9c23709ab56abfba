//go:build !unix

package wal

import "io/fs"

func allocatedBytes(fs.FileInfo) int64 { return 0 }
