package filters

import (
	"math/bits"
	"math/rand/v2"
)

func chooseSeed(given *uint64) uint64 {
	if given != nil {
		return *given
	}
	return rand.Uint64()
}

// remix derives the n-th independent 64-bit value from a hash. It is part of
// the stored format.
func remix(hash, n uint64) uint64 {
	x := hash + (n+1)*0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(x, x^0xd6e8feb86659fd93)
	return hi ^ lo
}

// scale maps x to [0, n) by its high bits.
func scale(x, n uint64) uint64 {
	hi, _ := bits.Mul64(x, n)
	return hi
}
