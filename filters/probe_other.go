//go:build !amd64 || purego

package filters

const canProbe = false

func probe(*table, *roots, *[chunkSize]uint64, int) uint64 { panic("filters: no vector probe") }
