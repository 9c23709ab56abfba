//go:build !purego

package filters

// prefetch starts loading the cache lines at the given offsets of data.
//
//go:noescape
func prefetch(data []byte, offsets []uint64)
