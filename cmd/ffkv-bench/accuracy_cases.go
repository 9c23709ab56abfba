package main

import (
	"fmt"
	"math"
)

var (
	accuracyRates = []float64{0.5, 0.1, 0.01, 0.001, 0.0001, 0.000001}
	expansions    = []int{0, 1, 2, 4}
)

const maxGrowth = 1000

// trial is one filter, measured at its capacity and again with all its items.
type trial struct {
	filter              filter
	rate                float64
	capacity, expansion int
	kind                itemKind
	items               int
	// A measurement ends with enough hits, or when its probes, times the
	// sub-filters that each reads, come to visits.
	enough, visits int
}

func (t trial) String() string {
	return fmt.Sprintf("%s | %g | %d | %d | %s", t.filter.name, t.rate, t.capacity, t.expansion, t.kind.name)
}

// scale is how much a run takes on.
type scale struct {
	capacities []int // beside the smallest
	maxItems   int
	// The sub-filter visits for the growth of one filter, and for one measurement.
	growthVisits, probeVisits int
	// A filter that costs at most cheap visits to fill is tried with every kind of
	// item, and they share its probes. For the rest, the kinds take turns.
	cheap int
}

var (
	quickScale = scale{capacities: []int{100}, maxItems: 100_000, growthVisits: 2_000_000, probeVisits: 300_000}
	// Its growth takes every filter to maxGrowth or past the default size limit.
	fullScale = scale{
		capacities: []int{1000, 100_000, 50_000_000}, maxItems: 100_000_000,
		growthVisits: 4_500_000_000, probeVisits: 50_000_000, cheap: 20_000_000,
	}
)

func (s scale) trials(kinds []itemKind) (all []trial) {
	for _, f := range filterTypes {
		for c, capacity := range append([]int{f.minCapacity}, s.capacities...) {
			for r, rate := range accuracyRates {
				for e, expansion := range expansions {
					items, cost := s.growth(capacity, expansion)
					tried := kinds
					if cost > s.cheap {
						tried = kinds[(c+r+e)%len(kinds):][:1]
					}
					for _, kind := range tried {
						all = append(all, trial{f, rate, capacity, expansion, kind, items, enoughHits, s.probeVisits / len(tried)})
					}
				}
			}
		}
	}
	return all
}

// growth is how many items a filter is offered, and about how many visits that takes.
func (s scale) growth(capacity, expansion int) (items, cost int) {
	times := min(maxGrowth, s.maxItems/capacity)
	switch expansion {
	case 0:
		return 2*capacity + 100, capacity // It is full well before that.
	case 1:
		// Each add reads every sub-filter, so the cost is quadratic.
		times = min(times, int(math.Sqrt(float64(2*s.growthVisits/capacity))))
		return capacity * times, capacity * times * times / 2
	}
	return capacity * times, capacity * times * 10
}

// deepTrials need more probes, or more items, than the rest can afford.
func deepTrials() []trial {
	return []trial{
		{bloom, 0.01, 500_000_000, 0, numbers, 500_000_000, 500_000, 100_000_000}, // Over 2^32 bits.
		{bloom, 0.000001, 10_000_000, 0, numbers, 10_000_000, enoughHits, 1_000_000_000},
		{cuckoo, 0.000001, 10_000_000, 0, numbers, 10_000_000, enoughHits, 2_000_000_000},
	}
}
