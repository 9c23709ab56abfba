//go:build unix

package filters

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Arrays of this size and more are mapped outside the Go heap, where they
// would count double towards the garbage collector's target.
const mappedSize = 128 << 10

func allocate(size uint64) ([]byte, error) {
	if size < mappedSize {
		return make([]byte, size), nil
	}
	data, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes: %w", size, err)
	}
	adviseHugePages(data)
	mappedBytes.Add(int64(size))
	return data, nil
}

func free(data []byte) {
	if len(data) >= mappedSize {
		mappedBytes.Add(-int64(len(data)))
		_ = unix.Munmap(data) // A failure leaks the mapping; there is no one to tell.
	}
}
