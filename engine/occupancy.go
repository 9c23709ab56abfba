package engine

import (
	"math/bits"
	"sync/atomic"
)

// occupancy lets a scan of a database with few keys pass over its empty shards. A shard's bit
// changes under its lock. It is set with a key in memory, and cleared by a scan that finds none.
type occupancy [shardCount / 64]atomic.Uint64

func (o *occupancy) set(shard int) {
	if word, bit := &o[shard/64], uint64(1)<<(shard%64); word.Load()&bit == 0 {
		word.Or(bit)
	}
}

func (o *occupancy) unset(shard int) {
	if word, bit := &o[shard/64], uint64(1)<<(shard%64); word.Load()&bit != 0 {
		word.And(^bit)
	}
}

// next is the first shard from one on that may have keys, or shardCount.
func (o *occupancy) next(shard int) int {
	for ; shard < shardCount; shard = shard&^63 + 64 {
		if word := o[shard/64].Load() >> (shard % 64); word != 0 {
			return shard + bits.TrailingZeros64(word)
		}
	}
	return shardCount
}

func (o *occupancy) all(yield func(shard int) bool) {
	for shard := o.next(0); shard < shardCount && yield(shard); {
		shard = o.next(shard + 1)
	}
}
