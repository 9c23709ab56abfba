package filters

import "golang.org/x/sys/unix"

// adviseHugePages spares random probes most of their TLB misses.
func adviseHugePages(data []byte) {
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // Only advice: a kernel may lack huge pages.
}
