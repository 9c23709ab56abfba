package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// figure is one row of the table of scale.
type figure struct {
	name, target string
	// met is nil if there is no target.
	met       func(ours, peers float64) bool
	needsPeer bool
	// worst makes the highest of the rounds count, instead of their median.
	worst bool
}

func atMost(name string, most float64) figure {
	return figure{name: name, target: fmt.Sprintf("at most %g", most), met: func(ours, _ float64) bool { return ours <= most }}
}

func againstPeer(name string, most float64) figure {
	return figure{name: name, target: fmt.Sprintf("at most %g× the peer", most), needsPeer: true, met: func(ours, peers float64) bool { return ours <= most*peers }}
}

// experiment gives a value for each of its figures, from a fresh server.
type experiment struct {
	figures    []figure
	durability durability
	withPeer   bool
	run        func(ctx context.Context, s *server) ([]float64, error)
}

func (c *comparison) scaleTable(ctx context.Context) error {
	experiments := slices.DeleteFunc(scaleExperiments(c.capacity), func(e experiment) bool {
		return !slices.ContainsFunc(e.figures, func(f figure) bool { return c.selected.MatchString(f.name) })
	})
	if c.startTable(len(experiments)) {
		printHeader("measure", "ffkv", "range", "peer", "target")
	}
	for _, e := range experiments {
		products := c.products
		if !e.withPeer {
			products = products[:1]
		}
		var rounds [2][][]float64
		for i := range c.rounds * len(products) {
			i %= len(products)
			err := products[i].with(ctx, c.dir, e.durability, func(s *server) error {
				values, err := e.run(ctx, s)
				rounds[i] = append(rounds[i], values)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s, on %w", e.figures[0].name, err)
			}
		}
		for i, f := range e.figures {
			f.print(column(rounds[0], i), column(rounds[1], i))
		}
	}
	return nil
}

func column(rounds [][]float64, i int) (values []float64) {
	for _, round := range rounds {
		values = append(values, round[i])
	}
	return values
}

func (f figure) print(ours, peers []float64) {
	itself := func(value float64) float64 { return value }
	value, theirs, peerCell := median(ours, itself), 0.0, ""
	if f.worst {
		value = slices.Max(ours)
	}
	if len(peers) > 0 {
		theirs = median(peers, itself)
		peerCell = brief(theirs)
	} else if f.needsPeer {
		f.target, f.met = "needs the peer", nil
	}
	printLine(f.name, brief(value), brief(slices.Min(ours))+"–"+brief(slices.Max(ours)), peerCell, verdict(f.target, f.met == nil || f.met(value, theirs)))
}

func timed(work func() error) (seconds float64, err error) {
	started := time.Now()
	err = work()
	return time.Since(started).Seconds(), err
}
