//go:build !amd64 || purego

package filters

// prefetch loads the 8 bytes at each offset of data. The loads do
// not depend on each other, so the processor overlaps them; the result and
// the directive keep the compiler from dropping them.
//
//go:noinline
func prefetch(data []byte, offsets []uint64) (sum uint64) {
	for _, offset := range offsets {
		sum += le.Uint64(data[offset:])
	}
	return sum
}
