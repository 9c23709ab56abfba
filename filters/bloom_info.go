package filters

import "slices"

// BloomInfo is a Bloom filter's geometry and counters.
type BloomInfo struct {
	ErrorRate               float64
	Expansion, Seed, Window uint64
	// Capacity is how many items the layers hold when all are full; with a
	// window, those of the generation that takes adds.
	Capacity uint64
	// Items is how many adds answered Yes, less those that have expired.
	Items, Bytes uint64
	// Layers has all that hold memory, by generation, the newest first.
	Layers []LayerInfo
}

// LayerInfo describes one layer. An item sets Hashes bits, spread over Lines cache lines.
type LayerInfo struct {
	Capacity, Items, Bytes uint64
	Hashes, Lines          int
}

// Items is that of [Bloom.Info], for less work.
func (f *Bloom) Items(b *Batch) uint64 { return f.atPresent(b).items() }

// Info describes the filter as it is now.
func (f *Bloom) Info(b *Batch) BloomInfo {
	now := f.atPresent(b)
	info := BloomInfo{
		ErrorRate: f.rate, Expansion: uint64(f.expansion), Seed: f.seed, Window: uint64(f.windowSeconds()),
		Capacity: capacityOf(now.layers), Items: now.items(), Bytes: f.Bytes(),
	}
	for _, layers := range f.stacks() {
		for _, l := range layers {
			info.Layers = append(info.Layers, LayerInfo{
				Capacity: l.capacity, Items: l.count, Bytes: l.bytes(),
				Hashes: int(l.rounds) * int(l.probes), Lines: int(l.rounds),
			})
		}
	}
	return info
}

// Stats implements [Filter].
func (f *Bloom) Stats(b *Batch, limit uint64) Stats {
	now := f.atPresent(b)
	s := Stats{
		ErrorRate: f.rate, Items: now.items(), Capacity: capacityOf(now.layers), Bytes: f.Bytes(),
		Refused: f.refused, Seed: f.seed, Window: uint64(f.windowSeconds()),
	}
	for _, layers := range f.stacks() {
		s.SubFilters += len(layers)
	}
	s.EstimatedRate = now.estimatedRate()
	s.Fill = float64(countOf(now.layers)) / float64(s.Capacity)
	s.Room = now.newest().capacity - now.newest().count + now.futureCapacity(limit, NoLimit)
	return s
}

// NearLimit implements [Filter].
func (f *Bloom) NearLimit(b *Batch, limit uint64) bool {
	now := f.atPresent(b)
	return nearLimit(countOf(now.layers), now.newest().capacity-now.newest().count, func(enough uint64) uint64 { return now.futureCapacity(limit, enough) })
}

func (f *Bloom) estimatedRate() (rate float64) {
	// Each generation has at most one layer of a shape and place.
	type place struct {
		index int
		shape layerHeader
	}
	alike := map[place][]*layer{}
	for _, layers := range f.stacks() {
		for i := range layers {
			if p := (place{i, layers[i].shape()}); layers[i].count > 0 {
				alike[p] = append(alike[p], &layers[i])
			}
		}
	}
	for _, layers := range alike {
		rate += (1 - rate) * jointRate(layers)
	}
	return rate
}

// atPresent is the filter as the next add will find it, for reading only: the
// generations that have yet to replace expired ones have no memory.
func (f *Bloom) atPresent(b *Batch) *Bloom {
	if f.window == nil {
		return f
	}
	now, w := *f, *f.window
	now.window = &w
	for range w.expired(b.now()) {
		now.promote([]layer{w.expiring()[0].shape().layer()})
	}
	return &now
}

func (f *Bloom) items() uint64 {
	items := countOf(f.layers)
	if f.window != nil {
		for _, g := range &f.window.older {
			// False positives pass for refreshed items too.
			items += max(countOf(g.layers), g.refreshed) - g.refreshed
		}
	}
	return items
}

// futureCapacity is that of the layers that the filter can yet grow. It stops counting at enough.
func (f *Bloom) futureCapacity(limit, enough uint64) (capacity uint64) {
	grown := *f
	grown.layers = slices.Clone(f.layers)
	for capacity < enough {
		plan, err := grown.planGrowth(limit)
		if err != nil {
			break
		}
		grown.layers = append(grown.layers, plan.layer())
		capacity += grown.newest().capacity
	}
	return capacity
}

// Plan sizes the filter that [NewBloom] would make, and fails where that would.
func (p BloomParams) Plan(limit uint64) (Plan, error) {
	f, err := p.outline(limit)
	if err != nil {
		return Plan{}, err
	}
	first := f.newest()
	return Plan{Bytes: f.Bytes(), RateAtCapacity: first.expectedRate(first.capacity)}, nil
}
