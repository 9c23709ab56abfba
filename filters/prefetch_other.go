//go:build !amd64 || purego

package filters

// prefetch loads the cache lines at the given offsets of data. The loads do
// not depend on each other, so the processor overlaps them; the result and
// the directive keep the compiler from dropping them.
//
//go:noinline
func prefetch(data []byte, offsets []uint64) (sum byte) {
	for _, offset := range offsets {
		sum += data[offset]
	}
	return sum
}
