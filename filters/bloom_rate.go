package filters

import (
	"math"
	"math/bits"
)

// layerModel is what to expect of a layer, given its load: how often a line
// has been chosen, on average. An item chooses one line in each round.
type layerModel struct {
	rounds, probes int
	// subsets[i] is the mean number of i-bit subsets among an item's bits in one
	// line, which may coincide.
	subsets [maxProbes + 1]float64
	// hit[i] is the chance that an item sets one of i given bits of its line.
	hit [maxProbes + 1]float64
}

func newLayerModel(rounds, probes int) *layerModel {
	m := &layerModel{rounds: rounds, probes: probes, subsets: [maxProbes + 1]float64{1}}
	for range probes {
		for i := probes; i > 0; i-- {
			m.subsets[i] += (m.subsets[i-1]*float64(lineBits-i+1) - m.subsets[i]*float64(i)) / lineBits
		}
	}
	for i := range probes + 1 {
		m.hit[i] = 1 - math.Pow(1-float64(i)/lineBits, float64(probes))
	}
	return m
}

func (l *layer) model() *layerModel { return newLayerModel(int(l.rounds), int(l.probes)) }

// rate is the exact chance of a false positive when the items in a line are
// Poisson. It is inclusion-exclusion over the sets of a new item's bits that
// could be clear.
func (m *layerModel) rate(load float64) float64 {
	rate, sign := 0.0, 1.0
	for i := range m.probes + 1 {
		rate += sign * m.subsets[i] * math.Exp(-load*m.hit[i])
		sign = -sign
	}
	return math.Pow(max(rate, 0), float64(m.rounds))
}

// modelSteps is how finely the model follows a layer as it fills.
const modelSteps = 32

// counted is how many items a layer has counted, per line. An item that is
// already a false positive is not counted, so it has been offered more. Taking
// the rate at the end of each step errs on the safe side for sizing.
func (m *layerModel) counted(load float64) (items float64) {
	for i := 1; i <= modelSteps; i++ {
		items += (1 - m.rate(load*float64(i)/modelSteps)) * load / modelSteps
	}
	return items / float64(m.rounds)
}

// expectedRate is the rate of a layer like l that has counted so many items.
func (l *layer) expectedRate(count uint64) float64 {
	m, load := l.model(), 0.0
	step := float64(count) * float64(l.rounds) / float64(l.lines) / modelSteps
	for range modelSteps {
		load += step / max(1-m.rate(load), 1e-9)
	}
	return m.rate(load)
}

// censusLines is the size up to which a layer's rate is worked out from its
// bits. A larger one stays close to what is expected of it.
const censusLines = 8192

// estimatedRate takes a time that does not grow with the layer.
func (l *layer) estimatedRate() float64 {
	if l.lines > censusLines {
		return l.expectedRate(l.count)
	}
	var c census
	c.add(l.bits.data)
	return c.rate(l)
}

// jointRate is the chance that any of some layers of one shape has a false
// positive. An item in several of them sets the same bits in each, so they
// have many of their false positives in common.
func jointRate(layers []*layer) (rate float64) {
	for _, l := range layers {
		rate += l.estimatedRate()
	}
	if len(layers) == 1 {
		return rate
	}
	// Inclusion-exclusion over their first lines gives the part that is left.
	var joint, separate float64
	for subset := uint(1); subset < 1<<len(layers); subset++ {
		common := commonRate(layers, subset)
		if bits.OnesCount(subset) == 1 {
			separate += common
		}
		joint -= common * math.Pow(-1, float64(bits.OnesCount(subset)))
	}
	if separate == 0 {
		return rate
	}
	return rate * joint / separate
}

// commonRate is the chance of a false positive in all the layers that subset has a bit for.
func commonRate(layers []*layer, subset uint) float64 {
	var c census
	var line [lineBytes]byte
	for offset := uint64(0); offset < min(layers[0].lines, censusLines)*lineBytes; offset += lineBytes {
		for i := 0; i < lineBytes; i += 8 {
			word := ^uint64(0)
			for rest := subset; rest != 0; rest &= rest - 1 {
				word &= le.Uint64(layers[bits.TrailingZeros(rest)].line(offset)[i:])
			}
			le.PutUint64(line[i:], word)
		}
		c.add(line[:])
	}
	return c.rate(layers[0])
}

// census counts lines by how many of their bits are set.
type census [lineBits + 1]uint64

func (c *census) add(lines []byte) {
	for ; len(lines) >= lineBytes; lines = lines[lineBytes:] {
		set := 0
		for i := 0; i < lineBytes; i += 8 {
			set += bits.OnesCount64(le.Uint64(lines[i:]))
		}
		c[set]++
	}
}

// mean is the mean, over all lines, of the part that is set, to a power.
func (c *census) mean(power uint8) float64 {
	var sum, total float64
	for set, lines := range c {
		if lines > 0 {
			sum += math.Pow(float64(set)/lineBits, float64(power)) * float64(lines)
			total += float64(lines)
		}
	}
	return sum / total
}

// rate is the exact false positive rate of a layer like l with these lines.
func (c *census) rate(l *layer) float64 { return math.Pow(c.mean(l.probes), float64(l.rounds)) }

// count estimates how many items a layer like l has counted to get these lines.
func (c *census) count(l *layer) float64 {
	m, lines := l.model(), float64(l.lines)
	choices := math.Log1p(-min(c.mean(1), 1-1e-12)) / math.Log1p(-m.hit[1]/lines)
	return math.Round(m.counted(choices/lines) * lines)
}
