package filters

import (
	"math/rand/v2"
	"testing"
)

func TestSearchByRootsFindsWhatATableDoes(t *testing.T) {
	random, b := rand.New(rand.NewPCG(1, 2)), new(Batch)
	for _, rate := range []float64{0.5, 0.002, 1e-7, 1e-9} {
		for _, bucketSize := range []int64{1, 2, 3, 4, 7} {
			p := cuckooParams(20+random.Int64N(100), bucketSize, 1<<random.IntN(3))
			p.ErrorRate = rate
			f := newCuckoo(t, p, NoLimit)
			f.Add(b, strangers[:4000], NoLimit)
			var seen itemSet
			for range 100 {
				items := make([][]byte, 1+random.IntN(chunkSize))
				for i := range items {
					items[i] = strangers[random.IntN(8000)]
				}
				s := finder{Batch: b, n: len(b.hashChunk(items, f.seed))}
				for _, table := range f.tables {
					asked := firstItems(s.n) & itemSet(random.Uint64()|random.Uint64())
					got, want := s.in(table, asked), table.present(b, asked)
					if seen |= want; got != want {
						t.Fatalf("%+v, table %d: got %x, want %x", p, table.index, got, want)
					}
				}
			}
			if seen == 0 || len(f.tables) < 3 {
				t.Errorf("%+v: %d tables have found %x", p, len(f.tables), seen)
			}
		}
	}
}
