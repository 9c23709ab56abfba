package filters

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// growable is a filter of either kind.
type growable interface {
	Filter
	Add(b *Batch, items [][]byte, limit uint64) []Outcome
}

func bothKinds(t *testing.T, rate float64, capacity, expansion int64, seed, limit uint64) []growable {
	p := cuckooParams(max(capacity, 4), 2, expansion)
	p.ErrorRate, p.Seed = rate, &seed
	return []growable{
		newBloom(t, BloomParams{ErrorRate: rate, Capacity: capacity, Expansion: expansion, Seed: &seed}, limit),
		newCuckoo(t, p, limit),
	}
}

func TestEstimatedRateIsTheMeasuredOne(t *testing.T) {
	items := numbered("item", 1_500_000)
	for _, rate := range []float64{0.5, 0.02} {
		// The largest has more lines than a census reads.
		for _, c := range []struct{ capacity, items int64 }{{10, 10}, {10, 5000}, {10_000, 7000}, {3_000_000, 1_500_000}} {
			for _, f := range bothKinds(t, rate, c.capacity, 2, 1, NoLimit) {
				b := new(Batch)
				f.Add(b, items[:c.items], NoLimit)
				measured := float64(tally(f.Exists(b, strangers), Yes))
				expected := f.Stats(b, NoLimit).EstimatedRate * float64(len(strangers))
				if math.Abs(expected-measured) > 0.1*measured+4*math.Sqrt(expected) {
					t.Errorf("%v %v %+v: expected %.0f false positives, and measured %.0f", f.Kind(), rate, c, expected, measured)
				}
			}
		}
	}
}

// A small filter's rate varies from seed to seed, and its estimate is exact.
func TestEverySeedOfASmallFilterKeepsTheCeiling(t *testing.T) {
	for _, rate := range []float64{0.5, 0.1, 0.01, 0.006, 0.001, 0.0001, 0.000001} {
		for _, expansion := range []int64{0, 2} {
			// Each capacity is the most that its number of lines takes.
			shape := shapeFor((&Bloom{rate: rate, expansion: uint16(expansion)}).layerRate(0))
			for _, lines := range []float64{1, 2, 3, 5, 10, 30, 100} {
				capacity, worst := int64(shape.capacity(lines)), 0.0
				seeds := uint64(2000 / lines)
				if rate == 0.006 && lines == 3 {
					seeds = 20_000 // Seven bits in one of few lines vary the most.
				}
				for seed := range seeds {
					f := newBloom(t, BloomParams{ErrorRate: rate, Capacity: capacity, Expansion: expansion, Seed: &seed}, NoLimit)
					f.Add(new(Batch), strangers[:capacity*3/2], f.Bytes())
					worst = max(worst, f.newest().estimatedRate())
				}
				if worst > rate {
					t.Errorf("rate %g, capacity %d, expansion %d: a seed is over by a factor of %.2f", rate, capacity, expansion, worst/rate)
				}
			}
		}
	}
}

func TestRoomIsWhatFits(t *testing.T) {
	const limit = 200_000
	for _, expansion := range []int64{0, 1, 2, 4} {
		for _, f := range bothKinds(t, 0.002, 1000, expansion, 1, limit) {
			t.Run(fmt.Sprint(f.Kind(), expansion), func(t *testing.T) {
				b := new(Batch)
				f.Add(b, strangers[:500], limit)
				s := f.Stats(b, limit)
				if math.Abs(s.Fill-0.5) > 0.01 || s.Refused > 0 {
					t.Errorf("half full: %+v", s)
				}
				outcomes := f.Add(b, strangers[500:], limit)
				fitted, refused := slices.Index(outcomes, Refused), tally(outcomes, Refused)
				// Cuckoo tables take a little more than their capacity.
				if float64(fitted) < 0.98*float64(s.Room) || float64(fitted) > 1.08*float64(s.Room)+50 {
					t.Errorf("had room for %d items, and took %d", s.Room, fitted)
				}
				if s = f.Stats(b, limit); s.Room > 0 || s.Refused != uint64(refused) || s.Fill < 1 {
					t.Errorf("after %d refusals: %+v", refused, s)
				}
			})
		}
	}
}

func TestPlanIsWhatAFilterComesTo(t *testing.T) {
	const capacity = 100_000
	bloom, cuckoo := BloomParams{ErrorRate: 0.002, Capacity: capacity, Expansion: 2}, cuckooParams(capacity, 2, 2)
	for i, f := range bothKinds(t, 0.002, capacity, 2, 1, NoLimit) {
		plan, err := []func(uint64) (Plan, error){bloom.Plan, cuckoo.Plan}[i](NoLimit)
		noError(t, err)
		f.Add(new(Batch), strangers[:capacity], NoLimit)
		if rate := f.Stats(new(Batch), NoLimit).EstimatedRate; plan.Bytes != f.Bytes() || math.Abs(plan.RateAtCapacity/rate-1) > 0.05 {
			t.Errorf("%v: planned %+v, but got %d bytes and the rate %g", f.Kind(), plan, f.Bytes(), rate)
		}
	}
}

func TestNearLimitAgreesWithTheRoomThatIsLeft(t *testing.T) {
	const limit = 64 << 10
	var b Batch
	for _, expansion := range []int64{0, 1, 2} {
		bloom, err := NewBloom(BloomParams{ErrorRate: 0.01, Capacity: 2000, Expansion: expansion}, limit)
		noError(t, err)
		cuckoo := newCuckoo(t, cuckooParams(2000, 2, expansion), limit)
		for f, add := range map[Filter]func(*Batch, [][]byte, uint64) []Outcome{bloom: bloom.Add, cuckoo: cuckoo.Add} {
			for items := range slices.Chunk(numbered("item", 60_000), 100) {
				s, near := f.Stats(&b, limit), f.NearLimit(&b, limit)
				if share := float64(s.Items) / float64(s.Items+s.Room); near && share < 0.89 || !near && share > 0.91 {
					t.Fatalf("%v: got %v with %+v", f.Kind(), near, s)
				}
				if add(&b, items, limit); b.Refusal() != nil {
					break
				}
			}
			if !f.NearLimit(&b, limit) {
				t.Errorf("%v with expansion %d has refused, and is not near its limit: %+v", f.Kind(), expansion, f.Stats(&b, limit))
			}
		}
	}
}
