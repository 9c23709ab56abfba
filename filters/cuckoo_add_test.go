package filters

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

// The tables are large enough for moves to be prefetched, and the filter grows in the middle of a batch.
func TestLookingAheadPlacesItemsAsSingleAddsDo(t *testing.T) {
	const capacity = 600_000
	p := cuckooParams(capacity, 2, 2)
	batched, single := newCuckoo(t, p, NoLimit), newCuckoo(t, p, NoLimit)
	random, b := rand.New(rand.NewPCG(3, 4)), new(Batch)
	for added := 0; added < 3*capacity/2; {
		items := make([][]byte, 1+random.IntN(3*chunkSize))
		for i := range items {
			items[i] = binary.AppendUvarint(nil, random.Uint64N(20*capacity)) // A few are repeats.
			single.Add(b, items[i:i+1], NoLimit)
		}
		batched.Add(b, items, NoLimit)
		added += len(items)
	}
	if len(batched.tables) != 2 || len(single.tables) != 2 || !batched.tables[0].prefetchesMoves() {
		t.Fatalf("%d and %d tables, the first of %d bytes", len(batched.tables), len(single.tables), batched.tables[0].slots.size())
	}
	for i, a := range batched.arrays() {
		if !bytes.Equal(a.data, single.arrays()[i].data) {
			t.Errorf("array %d differs", i)
		}
	}
}
