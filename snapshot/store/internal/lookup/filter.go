package lookup

import (
	"encoding/binary"
	"math/bits"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"
)

const (
	odd       = 0x9e3779b97f4a7c15
	lineBytes = 64
	// keysPerLine gives about 1% of false positives.
	keysPerLine = 50
)

// FilterPolicy gives a table a Bloom filter whose probe takes no branch, so that a key's
// probes of many tables wait for memory together. Those of Pebble's own wait one by one.
// A key has one bit in each of the eight words of one line.
type FilterPolicy struct{}

// Name is stored in each table.
func (FilterPolicy) Name() string { return "ffkv.lines" }

// MayContain is how Pebble probes.
func (FilterPolicy) MayContain(_ pebble.FilterType, filter, key []byte) bool {
	return len(filter) < lineBytes || probe(filter, xxh3.Hash(key)) == 1
}

// NewWriter is for one table.
func (FilterPolicy) NewWriter(pebble.FilterType) pebble.FilterWriter { return new(filterWriter) }

func lineOf(filter []byte, hash uint64) *[lineBytes]byte {
	i, _ := bits.Mul64(hash, uint64(len(filter)/lineBytes))
	return (*[lineBytes]byte)(filter[i*lineBytes:])
}

// placesOf has a byte for each word, and is mixed so that it does not follow the line.
func placesOf(hash uint64) uint64 {
	high, low := bits.Mul64(hash, odd)
	return high ^ low
}

// probe returns 1 if the key may be there, or else 0.
func probe(filter []byte, hash uint64) uint64 {
	line, places := lineOf(filter, hash), placesOf(hash)
	bit := func(word int) uint64 { return binary.LittleEndian.Uint64(line[8*word:]) >> (places >> (8 * word) % 64) }
	return bit(0) & bit(1) & bit(2) & bit(3) & bit(4) & bit(5) & bit(6) & bit(7) & 1
}

type filterWriter struct{ hashes []uint64 }

func (w *filterWriter) AddKey(key []byte) { w.hashes = append(w.hashes, xxh3.Hash(key)) }

func (w *filterWriter) Finish(dst []byte) []byte {
	filter := make([]byte, (1+len(w.hashes)/keysPerLine)*lineBytes)
	for _, hash := range w.hashes {
		line, places := lineOf(filter, hash), placesOf(hash)
		for word := range 8 {
			place := places >> (8 * word) % 64
			line[8*word+int(place/8)] |= 1 << (place % 8)
		}
	}
	w.hashes = w.hashes[:0]
	return append(dst, filter...)
}
