package filters

import (
	"errors"
	"fmt"
)

const hashSpace = 1 << 64

// subFilterRate is the part of a filter's error rate that sub-filter i may
// use. The first takes the share first, and the rest decay slowly: the sum of
// 8/((i+7)(i+8)) over all i >= 1 is 1, so no growth breaks the ceiling.
func subFilterRate(rate, first float64, i int) float64 {
	// Two items with one hash are a false positive in any layout. Set aside
	// what checkHashSpace lets through: no filter holds 2^40 items.
	rate -= min(rate/10, (1<<40)/float64(hashSpace))
	if i == 0 {
		return rate * first
	}
	return rate * (1 - first) * 8 / float64((i+7)*(i+8))
}

func checkHashSpace(items, rate float64) error {
	if items/hashSpace > rate/10 {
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
