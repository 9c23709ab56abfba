package filters

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const testWindow = 60 * time.Second

// timed is a filter with a window, and the clocks that it goes by.
type timed struct {
	*Bloom
	b   Batch
	now Instant
}

func newTimed(t *testing.T, rate float64, capacity, expansion int64) *timed {
	p := BloomParams{ErrorRate: rate, Capacity: capacity, Expansion: expansion, Window: int64(testWindow / time.Second)}
	f := &timed{Bloom: newBloom(t, p, NoLimit), now: Instant{Wall: 500_000 * time.Hour}}
	f.b.Clock = func() Instant { return f.now }
	return f
}

func (f *timed) pass(d time.Duration)         { f.now = Instant{f.now.Wall + d, f.now.Uptime + d} }
func (f *timed) add(items [][]byte) []Outcome { return f.Add(&f.b, items, NoLimit) }
func (f *timed) holds(items [][]byte) (n int) { return tally(f.Exists(&f.b, items), Yes) }

// restart forgets what is not stored.
func (f *timed) restart(t *testing.T) {
	f.Bloom, f.now.Uptime = rebuild(t, f.Bloom).(*Bloom), 0
	t.Cleanup(f.Release)
}

func TestWindowBoundsAreExact(t *testing.T) {
	item := numbered("item", 1)
	for _, phase := range []time.Duration{0, 1, testWindow / 4, testWindow/2 - 1} {
		for _, busy := range []bool{false, true} {
			f := newTimed(t, 1e-6, 100, 2)
			f.pass(phase)
			f.add(item)
			for _, step := range []struct {
				pass time.Duration
				want int
			}{{testWindow, 1}, {testWindow / 2, 0}} {
				if f.pass(step.pass); busy {
					f.add(strangers[:10])
				}
				if f.holds(item) != step.want {
					t.Errorf("added at %v, busy %v: want presence %d at %v", phase, busy, step.want, f.now.Uptime)
				}
			}
		}
	}
}

// The clock steps back and returns at random, which must make no difference.
func TestWindowAgreesWithTheTimesOfAdds(t *testing.T) {
	for seed := range uint64(20) {
		rng, items := rand.New(rand.NewPCG(seed, 1)), numbered("item", 3000)
		// The larger capacity has arrays of several pages.
		f, lastAdd := newTimed(t, 1e-9, []int64{20, 800}[seed%2], 2), map[int]time.Duration{}
		replica, store := rebuild(t, f.Bloom), pageStore{pages: map[[2]int][]byte{}}
		var behind time.Duration
		for step := range 100 {
			first := rng.IntN(len(items))
			batch := items[first:][:rng.IntN(min(len(items)-first, 1500))]
			before := slices.Clone(f.Exists(&f.b, batch))
			for i, outcome := range f.add(batch) {
				if lastAdd[first+i] = f.now.Uptime; outcome == before[i] {
					t.Fatalf("seed %d: an add answered %d, as did the lookup before it", seed, outcome)
				}
			}
			noError(t, replica.Apply(new(Batch), f.b.Changes()))
			f.pass(time.Duration(rng.ExpFloat64() * float64(testWindow/3)))
			f.now.Wall += behind
			behind = time.Duration(rng.IntN(2)) * time.Duration(rng.Int64N(int64(10*testWindow)))
			f.now.Wall -= behind

			present := f.Exists(&f.b, items)
			for i, at := range lastAdd {
				if age := f.now.Uptime - at; age <= testWindow && present[i] == No || age >= testWindow*3/2 && present[i] == Yes {
					t.Fatalf("seed %d: presence %d at the age of %v", seed, present[i], age)
				}
			}
			if got, want := f.Info(&f.b).Items, tally(present, Yes); got != uint64(want) {
				t.Fatalf("seed %d: counts %d items, but holds %d", seed, got, want)
			}
			switch step % 5 {
			case 3:
				FreezeChanges(f.Bloom, false).Release() // A checkpoint fails.
			case 0:
				store.save(t, FreezeChanges(f.Bloom, step > 0))
				store.requireHolds(t, contents(f.Bloom))
			}
		}
		requireSame(t, replica, f.Bloom)
		replica.Release()
	}
}

func TestWindowCountsDowntime(t *testing.T) {
	f, items := newTimed(t, 1e-6, 100, 2), numbered("item", 100)
	f.add(items)
	f.pass(testWindow)
	if f.restart(t); f.holds(items) != len(items) {
		t.Error("items were lost within the window")
	}
	f.pass(testWindow / 2)
	if f.restart(t); f.holds(items) > 0 {
		t.Error("items outlived the window")
	}
}

func TestWindowGoesOnAfterARestartWithTheClockFarBehind(t *testing.T) {
	f, old, fresh := newTimed(t, 1e-6, 100, 2), numbered("old", 100), numbered("fresh", 100)
	f.add(old)
	right := f.now.Wall
	f.now.Wall = -time.Hour
	f.restart(t)
	f.add(fresh)
	if f.now.Wall = right; f.holds(old)+f.holds(fresh) != 200 {
		t.Error("items were lost when the clock was put right")
	}
	f.now.Wall = 0
	if f.pass(testWindow); f.holds(fresh) != len(fresh) {
		t.Error("items were lost within the window")
	}
	if f.pass(testWindow / 2); f.holds(old)+f.holds(fresh) > 0 {
		t.Error("the window stands still")
	}
}

func TestWindowTakesBurstsAndKeepsItsRate(t *testing.T) {
	const capacity = 20_000
	for _, c := range []struct{ expansion, burst int }{{0, capacity}, {2, capacity}, {2, 10 * capacity}} {
		f := newTimed(t, 0.01, capacity, int64(c.expansion))
		reserved := f.Bytes()
		for burst := range 4 {
			f.pass(testWindow / 2)
			if f.add(numbered(fmt.Sprint(burst, ":"), c.burst)); f.b.Refusal() != nil || (f.Bytes() > reserved) != (c.burst > capacity) {
				t.Fatalf("%+v: %v, with %+v", c, f.b.Refusal(), f.Info(&f.b))
			}
		}
		requireRate(t, f.Bloom, 0.01)
		f.pass(2 * testWindow)
		if s := f.Stats(&f.b, NoLimit); s.Items > 0 || s.Fill > 0 || s.EstimatedRate > 0 || s.Capacity != capacity {
			t.Errorf("%+v: after all expired, %+v", c, s)
		}
		if f.add(strangers[:1]); f.Bytes() != reserved {
			t.Errorf("%+v: keeps %d bytes of expired growth", c, f.Bytes()-reserved)
		}
	}
}

func TestWindowEstimateAllowsForItemsThatRecur(t *testing.T) {
	items := numbered("item", 1_800_000)
	// The largest capacity has more lines than a census reads.
	for _, c := range []struct{ capacity, held int }{{20_000, 20_000}, {2000, 20_000}, {600_000, 600_000}} {
		for _, fresh := range []int{0, c.held / 10, c.held} {
			f := newTimed(t, 0.03, int64(c.capacity), 2)
			for half := range generations {
				f.pass(testWindow / 2)
				f.add(items[half*fresh:][:c.held])
			}
			measured := float64(f.holds(strangers)) / float64(len(strangers))
			if estimate := f.Stats(&f.b, NoLimit).EstimatedRate; math.Abs(estimate/measured-1) > 0.15 {
				t.Errorf("%+v, %d of them new each time: estimated %g, measured %g", c, fresh, estimate, measured)
			}
		}
	}
}

func TestWindowRefusesWhatItCannotRefresh(t *testing.T) {
	f, item := newTimed(t, 1e-9, 10, 0), numbered("item", 1)
	f.add(item)
	f.pass(testWindow / 2)
	f.add(strangers[:10])
	if got := f.add(item)[0]; got != Refused || !errors.Is(f.b.Refusal(), ErrNonScaling) {
		t.Errorf("got %d, because of %v", got, f.b.Refusal())
	}
}

func TestWindowStaysWithinItsLimits(t *testing.T) {
	const limit = 20_000
	f := newTimed(t, 0.01, 1000, 2)
	for burst := range 6 {
		f.pass(testWindow / 2)
		refused := slices.Index(f.Add(&f.b, strangers[burst*20_000:][:20_000], limit), Refused)
		if refused < 1000 || f.Bytes() > limit {
			t.Errorf("burst %d: first refusal at %d, with %d bytes", burst, refused, f.Bytes())
		}
	}
	if _, err := NewBloom(BloomParams{ErrorRate: 0.01, Capacity: 5000, Window: 1}, limit); !errors.As(err, new(*SizeError)) {
		t.Errorf("three generations that pass the limit: %v", err)
	}
	f = newTimed(t, 0.01, 1, 1)
	for range generations {
		f.pass(testWindow / 2)
		if f.add(strangers[:1000]); !errors.Is(f.b.Refusal(), ErrSubFilterLimit) {
			t.Errorf("got %v", f.b.Refusal())
		}
	}
	f.now.Wall = 1<<63 - 1
	f.restart(t)
	f.add(strangers[:1])
	f.restart(t)
}

// With no clock, the item would seem to be from 1970.
func TestInsertRefusesAWindow(t *testing.T) {
	f, err := NewBloom(BloomParams{ErrorRate: 0.01, Capacity: 100, Window: 60}, NoLimit)
	noError(t, err)
	if isNew, err := f.Insert([]byte("a")); isNew || err == nil {
		t.Errorf("got %v, %v", isNew, err)
	}
}
