package filters

import (
	"fmt"
	"testing"
)

func TestBatchesDoNotAllocate(t *testing.T) {
	bloom := newBloom(t, BloomParams{ErrorRate: 0.001, Capacity: 100_000}, NoLimit)
	cuckoo := newCuckoo(t, cuckooParams(100_000, 2, 2), NoLimit)
	b, next := new(Batch), strangers
	allocations := testing.AllocsPerRun(50, func() {
		items := next[:1000]
		next = next[1000:]
		bloom.Add(b, items, NoLimit)
		bloom.Exists(b, items)
		cuckoo.Add(b, items, NoLimit)
		cuckoo.Exists(b, items)
		cuckoo.Count(b, items)
		cuckoo.Delete(b, items[:500])
	})
	if allocations > 0 {
		t.Errorf("%v allocations a round", allocations)
	}
}

// BenchmarkFill fills a filter for 20 million items to capacity, 1,000 items
// at a time, and then looks all of them up.
func BenchmarkFill(b *testing.B) {
	const capacity = 20_000_000
	items, batch := make([][]byte, 1000), new(Batch)
	for i := range items {
		items[i] = fmt.Appendf(nil, "%024d", i)
	}
	pass := func(b *testing.B, unit string, op func()) {
		start := b.Elapsed()
		for round := range uint64(capacity / len(items)) {
			for _, item := range items {
				le.PutUint64(item, round)
			}
			op()
		}
		b.ReportMetric(float64(b.Elapsed()-start)/capacity, unit)
	}
	b.Run("Bloom", func(b *testing.B) {
		for b.Loop() {
			f := newBloom(b, BloomParams{ErrorRate: 0.01, Capacity: capacity, Expansion: 2}, NoLimit)
			pass(b, "ns/add", func() { f.Add(batch, items, NoLimit) })
			pass(b, "ns/lookup", func() { f.Exists(batch, items) })
		}
	})
	for _, growth := range []int64{1, 1000} {
		b.Run(fmt.Sprint("Cuckoo/growth=", growth), func(b *testing.B) {
			for b.Loop() {
				f := newCuckoo(b, cuckooParams(capacity/growth, 2, 2), NoLimit)
				pass(b, "ns/add", func() { f.Add(batch, items, NoLimit) })
				pass(b, "ns/lookup", func() { f.Exists(batch, items) })
			}
		})
	}
}
