package lookup

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// blockCache gives each block one place. A block takes that from another only when it is missed twice
// in a row there, so reads that are spread over all the data neither pay for copies nor push the busy blocks out.
type blockCache struct {
	places []place
	bytes  *atomic.Int64
}

type place struct {
	mu          sync.Mutex
	tag, missed uint64 // a file's number, which is never 0, and a block's
	data        []byte
}

const placeBytes = int64(unsafe.Sizeof(place{}))

func newBlockCache(size int64) blockCache {
	c := blockCache{make([]place, 1+size/(BlockSize+placeBytes)), new(atomic.Int64)}
	c.bytes.Store(int64(len(c.places)) * placeBytes)
	return c
}

func (c blockCache) lock(tag uint64) *place {
	i, _ := bits.Mul64(tag*odd, uint64(len(c.places)))
	c.places[i].mu.Lock()
	return &c.places[i]
}

// get copies a block into a buffer, if it is there.
func (c blockCache) get(tag uint64, buffer []byte) (data []byte, found bool) {
	p := c.lock(tag)
	defer p.mu.Unlock()
	if p.tag != tag {
		return nil, false
	}
	p.missed = 0
	return append(sized(buffer, 0), p.data...), true
}

// offer comes after a miss.
func (c blockCache) offer(tag uint64, data []byte) {
	if len(data) > BlockSize {
		return
	}
	p := c.lock(tag)
	defer p.mu.Unlock()
	if p.data == nil {
		p.data = make([]byte, 0, BlockSize)
		c.bytes.Add(BlockSize)
	} else if p.missed != tag {
		p.missed = tag
		return
	}
	p.tag, p.data = tag, append(p.data[:0], data...)
}
