//go:build !purego

package filters

import "golang.org/x/sys/cpu"

var canProbe = cpu.X86.HasAVX2

// probe returns those of n items that are in no slot of t, whose buckets must be one word. It is [table.locate] and
// [table.inSlots], for numbers that it can multiply in 32 bits.
//
//go:noescape
func probe(t *table, r *roots, hashes *[chunkSize]uint64, n int) uint64
