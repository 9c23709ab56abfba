package main

import (
	"context"
	"errors"
	"fmt"
)

// aboutTenfold is the most that ten times the data may cost.
const aboutTenfold = 12

// cost is what a step took.
type cost struct {
	step    string
	seconds float64
	peak    uint64 // resident bytes
}

// tenfoldTable times ffkv-cli's verbs and a restart, with the capacity and with a tenth of it.
func (c *comparison) tenfoldTable(ctx context.Context) error {
	sets := matching(tourSets(), c.selected)
	if c.startTable(len(sets)) {
		printHeader("step", "a tenth, s", "all, s", "ratio", "a tenth, MiB", "all, MiB", "ratio", "target")
	}
	for _, set := range sets {
		var rounds [2][][]cost
		for i := range 2 * c.rounds {
			costs, err := c.tour(ctx, set, c.capacity/[]int{10, 1}[i%2])
			if rounds[i%2] = append(rounds[i%2], costs); err != nil {
				return fmt.Errorf("%s: %w", set, err)
			}
		}
		for step, first := range rounds[0][0] {
			cells, met := []string{set.name + ": " + first.step}, true
			for _, of := range []func([]cost) float64{
				func(round []cost) float64 { return round[step].seconds },
				func(round []cost) float64 { return float64(round[step].peak) / mebibyte },
			} {
				tenth, all := median(rounds[0], of), median(rounds[1], of)
				cells, met = append(cells, brief(tenth), brief(all), fmt.Sprintf("%.1f×", all/tenth)), met && all <= aboutTenfold*tenth
			}
			printLine(append(cells, verdict(fmt.Sprintf("at most %d×", aboutTenfold), met))...)
		}
	}
	return nil
}

// tour takes a data set from a first server through every verb, with two more for targets.
func (c *comparison) tour(ctx context.Context, set tourSet, size int) (_ []cost, err error) {
	t := &tour{tourSet: set, size: size}
	for range 3 {
		s, startErr := ffkvProduct(c.ffkv, set.options...).start(ctx, c.dir, everysec, false)
		if startErr != nil {
			return nil, startErr
		}
		defer func() { err = errors.Join(err, s.stop()) }()
		t.servers = append(t.servers, s)
	}
	t.run(ctx)
	return t.costs, t.err
}
