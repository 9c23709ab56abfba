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
)

// bloomShape is how a layer reaches an error rate: an item sets probes bits
// in each of rounds lines.
type bloomShape struct {
	rate           float64
	rounds, probes int
	itemsPerLine   float64
}

// shapeCache spares filters that are made by the million the search below.
var shapeCache [64]atomic.Pointer[bloomShape]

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
	lineRate := lineRateFunc(probes)
	rateAt := func(load float64) float64 { return math.Pow(lineRate(load), float64(rounds)) }
	load, tooHigh := 0.0, 32.0*lineBits
	for range 32 {
		if mid := (load + tooHigh) / 2; rateAt(mid) <= rate {
			load = mid
		} else {
			tooHigh = mid
		}
	}
	// An item that is already a false positive is not counted, so a layer has
	// been offered more items than it counts. Taking the rate at the end of
	// each step errs on the safe side.
	const steps = 32
	counted := 0.0
	for i := 1; i <= steps; i++ {
		counted += (1 - rateAt(load*float64(i)/steps)) * load / steps
	}
	return counted / float64(rounds)
}

// lineRateFunc gives the exact chance that a line has all of a new item's
// bits set, when the items in a line are Poisson with mean load. It is
// inclusion-exclusion over the sets of those bits that could be clear.
func lineRateFunc(probes int) func(load float64) float64 {
	// subsets[i] is the mean number of i-bit subsets among the item's bits,
	// which may coincide.
	subsets := [maxProbes + 1]float64{1}
	for range probes {
		for i := probes; i > 0; i-- {
			subsets[i] += (subsets[i-1]*float64(lineBits-i+1) - subsets[i]*float64(i)) / lineBits
		}
	}
	var hit [maxProbes + 1]float64 // the chance that an item sets one of i given bits
	for i := range probes + 1 {
		hit[i] = 1 - math.Pow(1-float64(i)/lineBits, float64(probes))
	}
	return func(load float64) float64 {
		rate, sign := 0.0, 1.0
		for i := range probes + 1 {
			rate += sign * subsets[i] * math.Exp(-load*hit[i])
			sign = -sign
		}
		return max(rate, 0)
	}
}

// lines is the size of a layer for capacity items. The margin keeps tiny
// layers, whose rate varies from seed to seed, under the ceiling.
func (s *bloomShape) lines(capacity float64) float64 {
	return math.Ceil((capacity + 2*math.Sqrt(capacity)) / s.itemsPerLine)
}

// capacity is the inverse of lines.
func (s *bloomShape) capacity(lines float64) float64 {
	root := math.Sqrt(lines*s.itemsPerLine+1) - 1
	return math.Floor(root * root)
}

// planLayer sizes the filter's next layer. The first must hold capacity; a
// later one shrinks to what is left under limit.
func (f *Bloom) planLayer(capacity float64, limit uint64) (layerHeader, error) {
	share := firstLayerShare
	if f.expansion == 0 {
		share = 1
	}
	shape := shapeFor(subFilterRate(f.rate, share, len(f.layers)))
	used, lines := float64(f.Bytes()), shape.lines(capacity)
	if err := checkSize(used+lines*lineBytes, limit); err != nil {
		lines = math.Floor(max(0, float64(min(limit, MaxBytes))-used) / lineBytes)
		if capacity = shape.capacity(lines); capacity < 1 || len(f.layers) == 0 {
			return layerHeader{}, err
		}
	}
	if err := checkHashSpace(float64(f.Capacity())+capacity, f.rate); err != nil {
		return layerHeader{}, err
	}
	return layerHeader{
		Capacity: uint64(capacity), Lines: uint64(lines),
		Rounds: uint8(shape.rounds), Probes: uint8(shape.probes),
	}, nil
}
