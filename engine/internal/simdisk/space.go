package simdisk

import (
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SetCapacity gives the disk a size in bytes. Only files take space.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Squeeze has someone else take all free space, and whatever is freed, or give it back.
func (d *Disk) Squeeze(on bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.squeezed = on
}

// GetDiskUsage implements [vfs.FS]. It is not an operation.
func (d *Disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	free := d.free()
	return vfs.DiskUsage{AvailBytes: uint64(free), TotalBytes: uint64(d.capacity), UsedBytes: uint64(d.capacity - free)}, nil
}

func (d *Disk) free() int64 {
	if d.squeezed {
		return 0
	}
	return max(0, d.capacity-d.root.used(map[*node]bool{}))
}

func (n *node) used(seen map[*node]bool) (bytes int64) {
	if !seen[n] {
		seen[n], bytes = true, n.allocated
		for _, child := range n.entries {
			bytes += child.used(seen)
		}
	}
	return bytes
}

// claim takes the space for the first so many bytes of a file.
func (d *Disk) claim(n *node, size int64) error {
	if size > n.allocated {
		if (d.squeezed || d.capacity < Roomy) && size-n.allocated > d.free() {
			return syscall.ENOSPC
		}
		n.allocated = size
	}
	return nil
}
