package filters

import (
	"math"
	"sync/atomic"
)

// The layout is the blocked Bloom filter of Putze, Sanders and Singler, with
// several blocks per item where one would cost too much memory.
const (
	lineBytes = 64
	lineBits  = 8 * lineBytes
	// maxProbes is how many 9-bit positions one remixed hash yields.
	maxProbes = 7
	maxRounds = 16
	// lineOverhead is the memory, relative to a classic Bloom filter, that is
	// worth spending to touch one cache line fewer.
	lineOverhead = 1.045
	// firstLayerShare is large because most filters never grow.
	firstLayerShare = 0.8
	// A layer for n items is sized for n + margin×√n, because the rate of a small
	// one varies from seed to seed. With 3, one seed in 50,000 passes its ceiling
	// for the worst shape and size; with 4, none of 100,000 did.
	margin = 4.0
)

// bloomShape is how a layer reaches an error rate: an item sets probes bits
// in each of rounds lines.
type bloomShape struct {
	rate           float64
	rounds, probes int
	itemsPerLine   float64
}

// shapeCache spares the search below for filters that are made by the million,
// and for a forecast of all the layers that one may yet grow.
var shapeCache [8 * MaxSubFilters]atomic.Pointer[bloomShape]

func shapeFor(rate float64) *bloomShape {
	cached := &shapeCache[scale(remix(math.Float64bits(rate), 0), uint64(len(shapeCache)))]
	shape := cached.Load()
	if shape == nil || shape.rate != rate {
		shape = searchShape(rate)
		cached.Store(shape)
	}
	return shape
}

// searchShape finds the fewest rounds that come near the classic size, or
// else the smallest shape of all.
func searchShape(rate float64) *bloomShape {
	hashes := -math.Log2(rate)
	goal := lineBits / (hashes / math.Ln2 * lineOverhead)
	best := &bloomShape{}
	for rounds := 1; rounds <= maxRounds && best.itemsPerLine < goal; rounds++ {
		ideal := int(hashes / float64(rounds))
		for probes := max(1, min(ideal, maxProbes)); probes <= min(ideal+1, maxProbes); probes++ {
			if n := itemsPerLine(rate, rounds, probes); n > best.itemsPerLine {
				best = &bloomShape{rate, rounds, probes, n}
			}
		}
	}
	return best
}

// itemsPerLine is how many items a layer can count, per line, within rate.
func itemsPerLine(rate float64, rounds, probes int) float64 {
	model := newLayerModel(rounds, probes)
	load, tooHigh := 0.0, 32.0*lineBits
	for range 32 {
		if mid := (load + tooHigh) / 2; model.rate(mid) <= rate {
			load = mid
		} else {
			tooHigh = mid
		}
	}
	return model.counted(load)
}

// lines is the size of a layer for capacity items.
func (s *bloomShape) lines(capacity float64) float64 {
	return math.Ceil((capacity + margin*math.Sqrt(capacity)) / s.itemsPerLine)
}

// capacity is the inverse of lines.
func (s *bloomShape) capacity(lines float64) float64 {
	root := math.Sqrt(lines*s.itemsPerLine+margin*margin/4) - margin/2
	return math.Floor(root * root)
}

// planGrowth sizes the layer after the newest.
func (f *Bloom) planGrowth(limit uint64) (layerHeader, error) {
	if f.expansion == 0 {
		return layerHeader{}, ErrNonScaling
	}
	if len(f.layers) == f.maxLayers() {
		return layerHeader{}, subFilterLimit(f.maxLayers())
	}
	return f.planLayer(float64(f.newest().capacity)*float64(f.expansion), limit)
}

func (f *Bloom) maxLayers() int { return MaxSubFilters / f.stackCount() }

// stackRate is the error rate of one stack of layers.
func (f *Bloom) stackRate() float64 { return f.rate / float64(f.stackCount()) }

// layerRate is the error rate of layer i of a stack.
func (f *Bloom) layerRate(i int) float64 {
	return subFilterRate(f.stackRate(), firstShare(firstLayerShare, uint64(f.expansion)), i)
}

// planLayer sizes the filter's next layer. The first must hold capacity, in
// every stack; a later one shrinks to what is left under limit.
func (f *Bloom) planLayer(capacity float64, limit uint64) (layerHeader, error) {
	shape := shapeFor(f.layerRate(len(f.layers)))
	used, lines := float64(f.Bytes()), shape.lines(capacity)
	if len(f.layers) == 0 {
		if err := checkSize(lines*lineBytes*float64(f.stackCount()), limit); err != nil {
			return layerHeader{}, err
		}
	} else if err := checkSize(used+lines*lineBytes, limit); err != nil {
		lines = math.Floor(max(0, float64(min(limit, MaxBytes))-used) / lineBytes)
		if capacity = shape.capacity(lines); capacity < 1 {
			return layerHeader{}, err
		}
	}
	if err := checkHashSpace(float64(capacityOf(f.layers))+capacity, f.stackRate()); err != nil {
		return layerHeader{}, err
	}
	return layerHeader{
		Capacity: uint64(capacity), Lines: uint64(lines),
		Rounds: uint8(shape.rounds), Probes: uint8(shape.probes),
	}, nil
}
