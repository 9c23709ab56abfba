package memory

import (
	"testing"

	"github.com/ffkv/ffkv/filters"
)

func TestPagesThatWereMostOfTheHeapAreCollectedOnce(t *testing.T) {
	m := &meter{gauge: NewGauge(0)}
	for _, row := range []struct {
		data int64
		want bool
	}{{0, true}, {1 << 30, false}} {
		m.gauge.Add(Data, row.data)
		var held []*filters.Bloom
		for filters.HeldBytes() < 2*minHeadroom {
			f, err := filters.NewBloom(filters.BloomParams{ErrorRate: 0.01, Capacity: 50_000}, filters.NoLimit)
			if err != nil || m.hasDroppedPages() {
				t.Fatalf("it collects while pages are added, or %v", err)
			}
			held = append(held, f)
		}
		for _, f := range held {
			f.Release()
		}
		if m.hasDroppedPages() != row.want || m.hasDroppedPages() {
			t.Errorf("beside %d bytes of data, want one collection: %v", row.data, row.want)
		}
	}
}
