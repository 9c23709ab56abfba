package filters

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func filledBloom(t *testing.T, p BloomParams, items [][]byte) *Bloom {
	t.Helper()
	f := newBloom(t, p, NoLimit)
	f.Add(new(Batch), items, NoLimit)
	return f
}

// merge also checks that its changes repeat it, and that a refusal makes none.
func merge(t *testing.T, limit uint64, dest *Bloom, sources ...*Bloom) (changes []byte, err error) {
	t.Helper()
	replica, b := rebuild(t, dest), new(Batch)
	defer replica.Release()
	var u Union
	for _, f := range append([]*Bloom{dest}, sources...) {
		err = errors.Join(err, u.Include(f))
	}
	if err == nil {
		err = u.Check()
	}
	if err == nil {
		err = u.Store(b, dest, limit)
	}
	if err == nil {
		noError(t, replica.Apply(new(Batch), b.Changes()))
	}
	requireSame(t, replica, dest)
	return b.Changes(), err
}

func TestUnionUpToCapacityIsTheFilterOfAllItems(t *testing.T) {
	for _, rate := range []float64{0.5, 0.01, 1e-6} {
		for _, capacity := range []int{3, 100, 60_000} {
			for _, shared := range []int{0, capacity / 3} {
				t.Run(fmt.Sprint(rate, capacity, shared), func(t *testing.T) {
					p, items := BloomParams{ErrorRate: rate, Capacity: int64(capacity), Expansion: 2}, numbered("item", capacity)
					dest, source := filledBloom(t, p, items[:capacity/2+shared]), filledBloom(t, p, items[capacity/2-shared:])
					_, err := merge(t, NoLimit, dest, source)
					noError(t, err)
					want := filledBloom(t, p, items)
					if !slices.Equal(dest.layers[0].bits.data, want.layers[0].bits.data) {
						t.Error("the bits differ")
					}
					if got, want := float64(dest.items()), float64(want.items()); math.Abs(got-want) > 0.02*want+math.Sqrt(want)/2 {
						t.Errorf("counts %v items, not about %v", got, want)
					}
					if changes, err := merge(t, NoLimit, dest, source); err != nil || len(changes) > 0 {
						t.Errorf("merging again: %v, with %d bytes of changes", err, len(changes))
					}
					dest.Add(new(Batch), numbered("later", 3*capacity), NoLimit)
					requireRate(t, dest, rate)
				})
			}
		}
	}
}

func TestUnionThatWouldBreakTheRateIsRefused(t *testing.T) {
	for _, expansion := range []int64{0, 2} {
		p := BloomParams{ErrorRate: 0.01, Capacity: 10_000, Expansion: expansion}
		_, err := merge(t, NoLimit, filledBloom(t, p, strangers[:6000]), filledBloom(t, p, strangers[5000:10_600]))
		if !errors.Is(err, ErrOverfull) {
			t.Errorf("expansion %d: got %v", expansion, err)
		}
	}
}

func TestUnionTakesALaterStateOfAGrownFilter(t *testing.T) {
	p := DefaultBloomParams()
	earlier, later := filledBloom(t, p, strangers[:150]), filledBloom(t, p, strangers[:5000])
	if _, err := merge(t, later.Bytes()-1, earlier, later); !errors.As(err, new(*SizeError)) {
		t.Errorf("over the limit: %v", err)
	}
	_, err := merge(t, later.Bytes(), earlier, later)
	noError(t, err)
	requireSame(t, earlier, later)
}

func TestUnionNamesTheDifference(t *testing.T) {
	for cause, change := range map[string]func(*BloomParams){
		"seed is 8, not 7":             func(p *BloomParams) { p.Seed = new(uint64(8)) },
		"error rate is 0.02, not 0.01": func(p *BloomParams) { p.ErrorRate = 0.02 },
		"capacity is 101, not 100":     func(p *BloomParams) { p.Capacity++ },
		"expansion is 4, not 2":        func(p *BloomParams) { p.Expansion = 4 },
		"has a window":                 func(p *BloomParams) { p.Window = 60 },
	} {
		p := DefaultBloomParams()
		dest := newBloom(t, p, NoLimit)
		change(&p)
		if _, err := merge(t, NoLimit, dest, newBloom(t, p, NoLimit)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q in it", err, cause)
		}
	}
	shrunk := newBloom(t, DefaultBloomParams(), NoLimit)
	shrunk.Add(new(Batch), strangers[:200], shrunk.Bytes()+lineBytes)
	if _, err := merge(t, NoLimit, shrunk, filledBloom(t, DefaultBloomParams(), strangers[:200])); !errors.Is(err, ErrUnlike) {
		t.Errorf("with a layer that shrank to fit: %v", err)
	}
}
