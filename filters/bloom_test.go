package filters

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
)

func TestBloomKeepsItsItemsAndItsRate(t *testing.T) {
	for _, rate := range []float64{0.9, 0.5, 0.1, 0.01, 0.0001} {
		for _, c := range []struct{ capacity, expansion, items int64 }{
			{1, 0, 1}, {100, 0, 100}, {50_000, 0, 50_000}, {50_000, 2, 50_000}, {10, 2, 50_000}, {50, 1, 500},
		} {
			t.Run(fmt.Sprint(rate, c), func(t *testing.T) {
				f := newBloom(t, BloomParams{ErrorRate: rate, Capacity: c.capacity, Expansion: c.expansion}, NoLimit)
				// False positives are not counted, so go on until the count is reached.
				for round := 0; f.items() < uint64(c.items); round++ {
					items := numbered(fmt.Sprint(round, ":"), int(c.items)-int(f.items()))
					if tally(f.Add(new(Batch), items, NoLimit), Refused) > 0 {
						t.Fatal("an item was refused")
					}
					requirePresent(t, f, items)
				}
				if c.items == c.capacity && len(f.layers) != 1 {
					t.Errorf("grew to %d layers within its capacity", len(f.layers))
				}
				requireRate(t, f, rate)
			})
		}
	}
}

func TestBloomBitsPerItem(t *testing.T) {
	for _, c := range []struct {
		rate      float64
		expansion int64
		bits      float64
		lines     int
	}{{0.01, 2, 10.6, 1}, {0.01, 0, 10.1, 1}, {0.001, 2, 15.4, 2}, {0.0001, 2, 20.6, 2}} {
		info := newBloom(t, BloomParams{ErrorRate: c.rate, Capacity: 1e6, Expansion: c.expansion}, NoLimit).Info(new(Batch))
		if bits := float64(info.Bytes) * 8 / 1e6; bits > c.bits || info.Layers[0].Lines != c.lines {
			t.Errorf("%+v: got %.2f bits an item in %d lines", c, bits, info.Layers[0].Lines)
		}
	}
}

func TestBloomReachesAllOfAVeryLargeLayer(t *testing.T) {
	f, err := BloomParams{ErrorRate: 0.01, Capacity: 1e10}.outline(NoLimit)
	noError(t, err)
	var quarters [4]int
	for hash := range uint64(4000) {
		quarters[4*f.newest().lineOffset(hash, 0)/f.Bytes()]++
	}
	if f.Bytes() < 8<<30 || slices.Min(quarters[:]) < 900 {
		t.Errorf("the quarters of %d bytes got %v items", f.Bytes(), quarters)
	}
}

func TestBloomRefusalChangesNothing(t *testing.T) {
	const limit = 20_000
	var tooBig *SizeError
	for name, c := range map[string]struct {
		params BloomParams
		limit  uint64
		cause  func(error) bool
	}{
		"non-scaling": {BloomParams{ErrorRate: 0.01, Capacity: 100}, limit, func(err error) bool { return errors.Is(err, ErrNonScaling) }},
		"size":        {DefaultBloomParams(), limit, func(err error) bool { return errors.As(err, &tooBig) }},
		"layers":      {BloomParams{ErrorRate: 0.01, Capacity: 1, Expansion: 1}, NoLimit, func(err error) bool { return errors.Is(err, ErrSubFilterLimit) }},
		"hash space":  {BloomParams{ErrorRate: 1e-15, Capacity: 100, Expansion: 2}, NoLimit, func(err error) bool { return errors.Is(err, ErrRateUnreachable) }},
	} {
		t.Run(name, func(t *testing.T) {
			f, b, items := newBloom(t, c.params, c.limit), new(Batch), numbered("item", 10_000)
			refused := slices.Index(f.Add(b, items, c.limit), Refused)
			if refused < 0 || !c.cause(b.Refusal()) {
				t.Fatalf("first refusal at %d, because of %v", refused, b.Refusal())
			}
			requirePresent(t, f, items[:refused])
			before := rebuild(t, f)
			defer before.Release()
			if got := f.Add(b, [][]byte{items[0], items[refused]}, c.limit); !slices.Equal(got, []Outcome{No, Refused}) || len(b.Changes()) > 0 {
				t.Errorf("a full filter answered %v, with %d bytes of changes", got, len(b.Changes()))
			}
			requireSame(t, f, before)
			if name == "size" && (f.Bytes() > limit || f.Bytes() < limit-lineBytes) {
				t.Errorf("the last layer should shrink to fit %d bytes, got %d", limit, f.Bytes())
			}
		})
	}
}

func TestBloomReplayRepeatsAddsAndGrowth(t *testing.T) {
	f, b := newBloom(t, DefaultBloomParams(), NoLimit), new(Batch)
	replica := rebuild(t, f)
	defer replica.Release()
	added := tally(f.Add(b, numbered("item", 20_000), NoLimit), Yes)
	if perItem := float64(len(b.Changes())) / float64(added); perItem > 8.1 {
		t.Errorf("changes take %.2f bytes an item", perItem)
	}
	noError(t, replica.Apply(new(Batch), b.Changes()))
	requireSame(t, replica, f)
}

func TestBloomRefusesBadParameters(t *testing.T) {
	for _, p := range []BloomParams{
		{ErrorRate: 0, Capacity: 1}, {ErrorRate: 1, Capacity: 1}, {ErrorRate: math.NaN(), Capacity: 1},
		{ErrorRate: 5e-324, Capacity: 1}, {ErrorRate: 1e-15, Capacity: 1e6},
		{ErrorRate: 0.1, Capacity: 0}, {ErrorRate: 0.1, Capacity: math.MaxInt64},
		{ErrorRate: 0.1, Capacity: 1, Expansion: -1}, {ErrorRate: 0.1, Capacity: 1, Expansion: MaxExpansion + 1},
	} {
		if _, err := NewBloom(p, NoLimit); err == nil {
			t.Errorf("%+v was accepted", p)
		}
	}
}

func TestBloomSizingCoversExtremeRates(t *testing.T) {
	for _, rate := range []float64{1e-18, 1e-12, 0.999999999, math.Nextafter(1, 0)} {
		for expansion := range int64(2) {
			f := newBloom(t, BloomParams{ErrorRate: rate, Capacity: 1, Expansion: expansion}, 4096)
			f.Add(new(Batch), strangers[:1], NoLimit)
			copied := rebuild(t, f)
			requirePresent(t, copied, strangers[:1])
			copied.Release()
		}
	}
}
