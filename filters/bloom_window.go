package filters

import (
	"math"
	"time"
)

// A filter with a window has three generations, each a stack of layers. One
// takes all adds for half a window, and expires a whole window after that.
const (
	generations = 3
	maxWindow   = math.MaxInt32 // seconds
	// maxTime, in the year 2189, leaves room to add an uptime.
	maxTime = time.Duration(math.MaxInt64 / 4 * 3)
)

// Instant is a reading of two clocks.
type Instant struct {
	// Wall is the time since 1970, and may step.
	Wall time.Duration
	// Uptime is the time since some moment in this process, and never steps.
	Uptime time.Duration
}

// window is the state of a Bloom filter whose items expire. The generation
// that takes adds is the filter's own layers.
type window struct {
	seconds uint32
	// period is the half window, counted from 1970, in which the newest
	// generation takes adds.
	period uint64
	// lane tells the newest generation's arrays from the others', so that an
	// array keeps its number as it ages.
	lane  uint8
	older [generations - 1]generation // the younger first
	discards

	// lead is the filter's time, less the uptime, at the last add. It is not stored.
	lead time.Duration
}

type generation struct {
	layers []layer
	// refreshed is how many of its items a younger generation counts too.
	refreshed uint64
}

func newWindow(seconds uint32) *window {
	if seconds == 0 {
		return nil
	}
	return &window{seconds: seconds, lead: -maxTime}
}

func (w *window) half() time.Duration { return time.Duration(w.seconds) * time.Second / 2 }

// time follows the wall clock, so that downtime counts, but never goes back.
// While the wall clock is behind it, as it may be for a filter from another
// machine or process, it runs on with the uptime.
func (w *window) time(now Instant) time.Duration {
	return min(max(now.Wall, now.Uptime+w.lead, time.Duration(w.period)*w.half()), maxTime)
}

// periodAt is never before w.period.
func (w *window) periodAt(now Instant) uint64 { return uint64(w.time(now) / w.half()) }

// expired is how many generations have run out, and wait for an add to replace them.
func (w *window) expired(now Instant) uint64 { return min(w.periodAt(now)-w.period, generations) }

func (b *Batch) now() Instant {
	if b.Clock == nil {
		return Instant{}
	}
	return b.Clock()
}

func (f *Bloom) stackCount() int {
	if f.window == nil {
		return 1
	}
	return generations
}

func (f *Bloom) windowSeconds() uint32 {
	if f.window == nil {
		return 0
	}
	return f.window.seconds
}

// stacks lists the layers of each generation, newest first.
func (f *Bloom) stacks() (stacks [generations][]layer) {
	stacks[0] = f.layers
	if f.window != nil {
		for age, g := range &f.window.older {
			stacks[age+1] = g.layers
		}
	}
	return stacks
}

// liveStacks leaves out what has expired since the last add, so that a read
// need not write.
func (f *Bloom) liveStacks(b *Batch) [generations][]layer {
	stacks := f.stacks()
	if w := f.window; w != nil {
		clear(stacks[generations-w.expired(b.now()):])
	}
	return stacks
}

// catchUp makes the newest generation the one for the present.
func (f *Bloom) catchUp(b *Batch) error {
	w, now := f.window, b.now()
	present := w.periodAt(now)
	w.lead = w.time(now) - now.Uptime
	for due := w.expired(now); due > 0; due-- {
		if err := f.rotate(present - due + 1); err != nil {
			return err
		}
		b.single(opBloomRotate, 0, w.period)
	}
	return nil
}

// rotate empties the oldest generation, and makes it the one for period.
func (f *Bloom) rotate(period uint64) error {
	w := f.window
	expired := w.expiring()
	first := &expired[0]
	if first.bits.pages == nil {
		clear(first.bits.data) // Views and checkpoints copy such an array whole.
	} else {
		// New memory is zero already, however large.
		empty, err := newArray(first.bytes())
		if err != nil {
			return err
		}
		first.bits.release()
		first.bits = empty
		w.discard(f.arrayIndex(generations-1, 0))
	}
	for i := 1; i < len(expired); i++ {
		expired[i].bits.release()
		w.discard(f.arrayIndex(generations-1, i))
	}
	first.count = 0
	f.promote(expired[:1])
	w.period, w.lane = period, (w.lane+1)%generations
	return nil
}

func (w *window) expiring() []layer { return w.older[len(w.older)-1].layers }

// promote ages each generation by one, and forgets the oldest.
func (f *Bloom) promote(newest []layer) {
	w := f.window
	copy(w.older[1:], w.older[:])
	w.older[0], f.layers = generation{layers: f.layers}, newest
}

// arrayIndex numbers the array of layer i in the generation of that age.
func (f *Bloom) arrayIndex(age, i int) int {
	if f.window == nil {
		return i
	}
	return i*generations + (int(f.window.lane)+generations-age)%generations
}

// markRefreshed turns Yes into No for the chunk's items that an older generation holds.
func (w *window) markRefreshed(b *Batch, out []Outcome) {
	var added itemSet
	for i, outcome := range out {
		if outcome == Yes {
			added |= 1 << i
		}
	}
	for age := range w.older {
		g := &w.older[age]
		unseen := absentFrom(g.layers, b, added)
		for seen := added &^ unseen; seen != 0; seen = seen.rest() {
			out[seen.first()] = No
			g.refreshed++
		}
		added = unseen
	}
}

func (w *window) refreshedCounts() (counts [generations - 1]uint64) {
	for age, g := range &w.older {
		counts[age] = g.refreshed
	}
	return counts
}

func (w *window) logRefreshed(b *Batch, before [generations - 1]uint64) {
	for age, count := range w.refreshedCounts() {
		if count != before[age] {
			b.single(opBloomRefreshed, age, count)
		}
	}
}
