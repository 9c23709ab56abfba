package filters

import "golang.org/x/sys/unix"

// adviseHugePages spares random probes most of their TLB misses.
func adviseHugePages(data []byte) {
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // Only advice: a kernel may lack huge pages.
}

// populate has the system provide the huge page at the start of data, or a small one if it has none. It changes no byte.
func populate(data []byte) bool { return unix.Madvise(data[:1], unix.MADV_POPULATE_WRITE) == nil }
