//go:build !unix

package filters

func allocate(size uint64) ([]byte, error) { return make([]byte, size), nil }

func free([]byte) {}
