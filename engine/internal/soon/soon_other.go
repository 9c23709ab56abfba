//go:build !amd64 || purego

package soon

// Read takes places that the caller may read. The loads do not depend on each other, so the
// processor overlaps them; the result and the directive keep the compiler from dropping them.
//
//go:noinline
func Read(places Places) (sum byte) {
	for _, place := range places {
		sum += *(*byte)(place)
	}
	return sum
}

// Write has no portable form.
func Write(Places) {}
