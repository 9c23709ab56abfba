package filters

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"testing"
)

func compact(f *Cuckoo, b *Batch, limit uint64, afterStep func()) {
	for progress, done := new(Compaction), false; !done; afterStep() {
		done = f.Compact(b, progress, limit)
	}
}

func TestCuckooCapacityAlwaysFits(t *testing.T) {
	for _, bucketSize := range []int64{1, 2, 3, 4, 7, 16, 255} {
		for capacity, seeds := range map[int64]uint64{2 * bucketSize: 50, 2*bucketSize + 61: 50, 1000: 20, 100_000: 1} {
			items := numbered("item", int(capacity))
			for seed := range seeds {
				p := cuckooParams(capacity, bucketSize, 0)
				p.Seed, p.MaxIterations = &seed, 1
				f := newCuckoo(t, p, NoLimit)
				if n := tally(f.Add(new(Batch), items, NoLimit), Yes); n != len(items) {
					t.Fatalf("%+v: only %d items fit", p, n)
				}
				requirePresent(t, f, items)
			}
		}
	}
}

func TestCuckooKeepsItsRateThroughGrowth(t *testing.T) {
	for _, c := range []struct{ capacity, bucketSize, expansion, items int64 }{
		{200_000, 2, 2, 200_000}, {1024, 2, 2, 200_000}, {4, 2, 4, 20_000}, {100, 4, 1, 3000}, {100, 1, 2, 20_000},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			f, items := newCuckoo(t, cuckooParams(c.capacity, c.bucketSize, c.expansion), NoLimit), numbered("item", int(c.items))
			f.Add(new(Batch), items, NoLimit)
			requirePresent(t, f, items)
			requireRate(t, f, 0.002)
		})
	}
}

func TestCuckooDefaultsTakeFifteenBitsAnItem(t *testing.T) {
	f := newCuckoo(t, cuckooParams(500_000, 2, 2), NoLimit)
	f.Add(new(Batch), numbered("item", 500_000), NoLimit)
	if info := f.Info(); info.Tables[0].FingerprintBits != 12 || info.Bytes*8 > 15*500_000 {
		t.Errorf("got %+v", info)
	}
	requireRate(t, f, 0.001)
}

// largestCuckoo is the filter of the highest capacity that limit allows.
func largestCuckoo(t *testing.T, rate float64, bucketSize int64, limit uint64) *Cuckoo {
	p := cuckooParams(0, bucketSize, 2)
	p.ErrorRate = rate
	p.Capacity = int64(sort.Search(int(limit), func(n int) bool {
		p.Capacity = int64(n + 1)
		_, err := p.Plan(limit)
		return errors.As(err, new(*SizeError))
	}))
	return newCuckoo(t, p, limit)
}

func TestCuckooCapacityFitsAtTheSizeLimit(t *testing.T) {
	for _, rate := range []float64{0.99, 0.1, 0.002} {
		for _, bucketSize := range []int64{1, 2, 4, 16, 63} {
			for limit := uint64(4 << 10); limit < 300_000; limit += limit / 2 {
				f, b := largestCuckoo(t, rate, bucketSize, limit), new(Batch)
				f.Add(b, strangers[:f.capacity], limit)
				if b.Refusal() != nil || f.Bytes() > limit || f.Bytes() < limit*3/4-3072 {
					t.Errorf("%v, within %d bytes, with %+v", b.Refusal(), limit, f.Info())
				}
			}
		}
	}
}

func TestCuckooRefusalNamesItsLimit(t *testing.T) {
	b := new(Batch)
	newCuckoo(t, cuckooParams(100, 2, 0), NoLimit).Add(b, strangers[:1000], NoLimit)
	if !errors.Is(b.Refusal(), ErrNoExpansion) {
		t.Errorf("without expansion: %v", b.Refusal())
	}
	f := newCuckoo(t, cuckooParams(100, 2, MaxExpansion), 8000)
	f.Add(b, strangers[:10_000], 8000)
	if tooBig := new(SizeError); !errors.As(b.Refusal(), &tooBig) || f.Bytes() > 8000 || len(f.tables) < 2 {
		t.Errorf("at the size limit: %v, with %+v", b.Refusal(), f.Info())
	}
}

func TestCuckooChurnDoesNotGrow(t *testing.T) {
	for _, bucketSize := range []int64{1, 2, 3, 4, 16} {
		for _, capacity := range []int{40, 1000, 10_000} {
			f, b, held := newCuckoo(t, cuckooParams(int64(capacity), bucketSize, 2), NoLimit), new(Batch), capacity*9/10
			empty, items := f.Bytes(), strangers[:held+20*capacity]
			f.Add(b, items[:held], NoLimit)
			for i := held; i < len(items); i++ {
				f.Add(b, items[i:i+1], NoLimit)
				f.Delete(b, items[i-held:][:1])
			}
			requirePresent(t, f, items[len(items)-held:])
			// Items that share a fingerprint by chance are counted as repeats.
			if len(f.tables) != 1 || f.Bytes() > empty*21/20+512 {
				t.Errorf("bucket size %d, capacity %d: grew from %d bytes to %+v", bucketSize, capacity, empty, f.Info())
			}
		}
	}
}

func TestFingerprintSizeSetsTheWidthAndTheCeiling(t *testing.T) {
	for bytes := int64(1); bytes <= 4; bytes++ {
		for _, c := range [][2]int64{{1, 2}, {2, 2}, {2, 0}, {4, 1}, {63, 2}} {
			p := cuckooParams(2000, c[0], c[1])
			p.FingerprintBytes = bytes
			f := newCuckoo(t, p, NoLimit)
			f.Add(new(Batch), numbered("item", 20_000), NoLimit)
			s := f.Stats(new(Batch), NoLimit)
			if width := f.tables[0].width; int64(width) != 8*bytes || s.EstimatedRate > s.ErrorRate || s.EstimatedRate < s.ErrorRate/8 {
				t.Errorf("%+v: %d bits, with %+v", p, width, s)
			}
		}
	}
}

func TestCuckooCompactionGivesMemoryBack(t *testing.T) {
	f, b, items := newCuckoo(t, DefaultCuckooParams(), NoLimit), new(Batch), numbered("item", 100_000)
	empty := f.Bytes()
	f.Add(b, items, NoLimit)
	f.Delete(b, items[:99_500])
	compact(f, b, NoLimit, func() {})
	requirePresent(t, f, items[99_500:])
	if info := f.Info(); info.Items != 500 || info.Bytes > empty+1024 {
		t.Errorf("after compaction: %+v", info)
	}
}

func TestAddsTakeTheRoomThatDeletesLeftInAnOlderTable(t *testing.T) {
	f, b := newCuckoo(t, cuckooParams(1000, 2, 2), NoLimit), new(Batch)
	items := numbered("item", 2500)
	f.Add(b, items[:2000], NoLimit)
	f.Delete(b, items[:900])
	newer := f.newest().entries()
	if f.Add(b, items[2000:], NoLimit); len(f.tables) != 2 || f.newest().entries() != newer {
		t.Errorf("the newest of %d tables went from %d entries to %d", len(f.tables), newer, f.newest().entries())
	}
	if slices.Contains(f.AddIfAbsent(b, items[900:], NoLimit), Yes) {
		t.Error("an add missed an item while both tables had room")
	}
}
