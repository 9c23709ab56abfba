package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	flags  *pflag.FlagSet
}

type table func(c *comparison, ctx context.Context) error

func tables(all ...table) benchmark { return &tablesRun{tables: all} }

func (r *tablesRun) declare(flags *pflag.FlagSet) {
	r.flags = flags
	r.peer.declare(flags)
	flags.StringVar(&r.rows, "rows", "", "run only the rows that match `REGEXP`")
	flags.IntVar(&r.rounds, "rounds", 3, "rounds to take the median of; unless it is 1, rows with no pipeline take twice as many and one more")
	flags.IntVar(&r.capacity, "capacity", usualCapacity, "items that a filter is reserved for; the other sizes follow it")
	flags.StringVar(&r.svg, "svg", "", "also draw the speed against the peer's into this `FILE`")
	flags.BoolVar(&r.quick, "quick", false, fmt.Sprintf("take about a minute, with one round and a capacity of %d", quickCapacity))
}

func (r *tablesRun) run(ctx context.Context, o options) (err error) {
	if r.options = o; r.quick && !r.flags.Changed("rounds") {
		r.rounds = 1
	}
	if r.quick && !r.flags.Changed("capacity") {
		r.capacity = quickCapacity
	}
	if dir, err := os.Stat(filepath.Dir(r.svg)); r.svg != "" && (r.peer.redis == "" || err != nil || !dir.IsDir()) {
		return errors.New("--svg needs the peer, and a file in a directory that exists")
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
		return errors.New("--svg needs rows of speed")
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
