package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/pflag"
)

const (
	// minCapacity gives every connection of every row something to send.
	minCapacity   = 100_000
	usualCapacity = 20_000_000
	quickCapacity = 1_500_000
)

// comparison is the settings of the tables that set ffkv beside the peer.
type comparison struct {
	options
	peer             peerOptions
	rows, svg        string
	rounds, capacity int
	quick            bool

	selected *regexp.Regexp
	products []product
	printed  int // tables
	outcomes []outcome
}

// tablesRun prints some of those tables.
type tablesRun struct {
	comparison
	tables []table
}

type table func(c *comparison, ctx context.Context) error

func tables(all ...table) benchmark { return &tablesRun{tables: all} }

func (r *tablesRun) declare(flags *pflag.FlagSet) {
	r.peer.declare(flags)
	flags.StringVar(&r.rows, "rows", "", "run only the rows that match `REGEXP`")
	flags.IntVar(&r.rounds, "rounds", 3, "rounds to take the median of")
	flags.IntVar(&r.capacity, "capacity", usualCapacity, "items that a filter is reserved for; the other sizes follow it")
	flags.StringVar(&r.svg, "svg", "", "also draw the speed against the peer's into this `FILE`")
	flags.BoolVar(&r.quick, "quick", false, fmt.Sprintf("take about a minute, with one round and a capacity of %d", quickCapacity))
}

func (r *tablesRun) run(ctx context.Context, o options) (err error) {
	if r.options = o; r.quick {
		r.rounds, r.capacity = 1, quickCapacity
	}
	if r.capacity -= r.capacity % bulk.perCommand; r.rounds < 1 || r.capacity < minCapacity {
		return fmt.Errorf("--rounds must be at least 1, and --capacity at least %d", minCapacity)
	}
	if r.selected, err = regexp.Compile(r.rows); err == nil {
		r.products, err = r.peer.products(o)
	}
	if err == nil && r.capacity != usualCapacity {
		fmt.Fprintf(os.Stderr, "The targets are set for a capacity of %d, so take them only as a guide.\n", usualCapacity)
	}
	for _, table := range r.tables {
		if err == nil {
			err = table(&r.comparison, ctx)
		}
	}
	switch {
	case err != nil:
		return err
	case r.printed == 0:
		return fmt.Errorf("no row matches %q", r.rows)
	case r.svg == "":
		return nil
	case len(r.outcomes) == 0:
		return errors.New("--svg needs rows of speed, and the peer")
	}
	return drawOutcomes(r.svg, r.outcomes)
}

// startTable reports whether a table with so many rows is to be printed.
func (c *comparison) startTable(rows int) bool {
	if rows > 0 {
		if c.printed++; c.printed > 1 {
			fmt.Println()
		}
	}
	return rows > 0
}

func (c *comparison) speedTable(ctx context.Context) error { return c.timeRows(ctx, targetRows()) }
func (c *comparison) wideTable(ctx context.Context) error  { return c.timeRows(ctx, wideRows()) }

func (c *comparison) timeRows(ctx context.Context, rows []workload) error {
	if rows = matching(rows, c.selected); !c.startTable(len(rows)) {
		return nil
	}
	products := c.products
	if len(products) > 1 {
		products = append(products[:1:1], c.peer.variants()...)
		printSpeedHeader("ffkv", "peer")
	} else {
		printSpeedHeader("ffkv", "")
	}
	for _, w := range rows {
		ratio, err := w.race(ctx, products, c.dir, c.rounds, c.capacity)
		if err != nil {
			return err
		} else if ratio > 0 {
			c.outcomes = append(c.outcomes, outcome{w.String(), ratio, w.target})
		}
	}
	return nil
}

func (w workload) race(ctx context.Context, products []product, dir string, rounds, capacity int) (ratio float64, err error) {
	if w.ffkvOnly {
		products = products[:1]
	}
	var rivals []rival
	for _, p := range products {
		e := &entrant{product: p, w: w, dir: dir, capacity: capacity}
		defer func() { err = errors.Join(err, e.leave()) }()
		rivals = append(rivals, rival{name: p.name, setting: p.setting, measure: func() (result, error) { return e.measure(ctx) }})
	}
	return race(w.String(), w.target, rounds, rivals)
}
