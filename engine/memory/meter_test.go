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

func TestGrowthPutsCollectionsOffWithinABound(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		percent            int
		live, grown, bound int64
		want               int
	}{
		{100, 100, 0, 1000, 100}, {100, 100, -90, 1000, 100}, {100, 100, 40, 1000, 100}, {100, 100, 110, 1000, 300},
		{100, 100, 900, 1000, 900}, {100, 800, 900, 1000, 100}, {50, 100, 20, 1000, 50}, {100, 0, 41, 1000, 1900}, {100, 1, 0, 1000, 200}, {100, 1, 0, 8, 100},
	} {
		if got := percentAfterGrowth(c.percent, c.live*mib, c.grown*mib, c.bound*mib); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
