package filters

import (
	"errors"
	"fmt"
	"math"
)

const (
	hashSpace = 1 << 64
	// Two items with one hash are a false positive in any layout. They get the
	// hashShare of a rate that checkHashSpace lets through, but at most
	// maxHashRate: no filter holds 2^40 items.
	hashShare   = 0.1
	maxHashRate = (1 << 40) / float64(hashSpace)
)

// firstShare is the usual share for a filter that can grow, and all for one that cannot.
func firstShare(usual float64, expansion uint64) float64 {
	if expansion == 0 {
		return 1
	}
	return usual
}

// subFilterRate is the part of a filter's error rate that sub-filter i may
// use. The first takes the share first, and the rest decay slowly: the sum of
// 8/((i+7)(i+8)) over all i >= 1 is 1, so no growth breaks the ceiling.
func subFilterRate(rate, first float64, i int) float64 {
	rate -= min(rate*hashShare, maxHashRate)
	if i == 0 {
		return rate * first
	}
	return rate * (1 - first) * 8 / float64((i+7)*(i+8))
}

// ceilingFor is the lowest error rate of three digits that leaves so much to the sub-filters.
func ceilingFor(shared float64) float64 {
	rate := min(shared/(1-hashShare), shared+maxHashRate)
	unit := math.Pow10(2 - int(math.Floor(math.Log10(rate))))
	return math.Floor(rate*unit+1) / unit
}

func checkHashSpace(items, rate float64) error {
	if items/hashSpace > rate*hashShare {
		return ErrRateUnreachable
	}
	return nil
}

func checkRate(rate float64) error {
	if rate > 0 && rate < 1 {
		return nil
	}
	return errors.New("error rate must be a number strictly between 0 and 1")
}

func checkRange(name string, value, lowest, highest int64) error {
	if value < lowest || value > highest {
		return fmt.Errorf("%s must be between %d and %d", name, lowest, highest)
	}
	return nil
}
