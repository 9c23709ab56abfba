//go:build !purego

package filters

// prefetch starts loading the 8 bytes at each offset of data, which may lie
// in two cache lines.
//
//go:noescape
func prefetch(data []byte, offsets []uint64)
