package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/filters"
)

const planUsage = `Usage: ffkv-cli plan --items N --error RATE [OPTION...]

Compare a Bloom filter, a Cuckoo filter and an exact set for so many items. It
needs no server.

Options:
`

// maxPlanItems keeps a count exact as a float.
const maxPlanItems = 1e15

// choice is one way to hold the items.
type choice struct {
	Type string `json:"type"`
	// Bytes is 0 if the filter cannot be made at all.
	Bytes          uint64  `json:"bytes,omitzero"`
	RateAtCapacity float64 `json:"error_rate_at_capacity"`
	Deletes        bool    `json:"deletes"`
	Reserve        string  `json:"reserve,omitzero"`
	Problem        string  `json:"problem,omitzero"`
}

// plan shares the two options of the program that bear on it.
func (o *options) plan(global *pflag.FlagSet, args []string, stdout io.Writer) (status int, err error) {
	flags := pflag.NewFlagSet("plan", pflag.ContinueOnError)
	flags.SortFlags = false
	items := flags.Float64("items", 0, "`N` distinct items, such as 5000000 or 5e6")
	rate := flags.Float64("error", 0, "the highest false positive `RATE` to allow, such as 0.01 for 1%")
	itemBytes := flags.Uint16("item-bytes", 36, "an item's mean length in `BYTES`, for the exact set")
	for _, name := range []string{"max-filter-bytes", "json", "help"} {
		flags.AddFlag(global.Lookup(name))
	}
	switch err = flags.Parse(args); {
	case err != nil:
	case o.help:
		return printed(stdout, planUsage+flags.FlagUsages())
	case flags.NArg() > 0:
		err = fmt.Errorf("plan takes only options, not %q", flags.Arg(0))
	case !flags.Changed("items") || !flags.Changed("error"):
		err = errors.New("plan needs --items and --error")
	case *items < 1 || *items > maxPlanItems || *items != math.Floor(*items):
		err = fmt.Errorf("--items must be a whole number from 1 to %g", float64(maxPlanItems))
	default:
		err = filters.BloomParams{ErrorRate: *rate, Capacity: 1}.Validate()
	}
	if err != nil {
		return exitFailure, fmt.Errorf("%w (see plan --help)", err)
	}
	choices := append(filterChoices(int64(*items), *rate, o.local.Engine.MaxFilterBytes),
		choice{Type: "exact set", Bytes: uint64(min(*items*float64(*itemBytes), math.MaxInt64)), Deletes: true})
	if o.json {
		text, _ := json.Marshal(choices) // Its numbers are finite.
		return printed(stdout, string(text)+"\n")
	}
	return printed(stdout, formatPlan(choices, *items, *itemBytes))
}

func filterChoices(items int64, rate float64, limit uint64) []choice {
	bloom, cuckoo := filters.DefaultBloomParams(), filters.DefaultCuckooParams()
	bloom.ErrorRate, bloom.Capacity = rate, items
	cuckoo.ErrorRate, cuckoo.Capacity = rate, max(items, 2*cuckoo.BucketSize)
	return []choice{
		choice{Type: "Bloom", Reserve: fmt.Sprintf("BF.RESERVE key %g %d", rate, bloom.Capacity)}.sized(bloom.Plan, limit),
		choice{Type: "Cuckoo", Reserve: fmt.Sprintf("CF.RESERVE key %d ERROR %g", cuckoo.Capacity, rate), Deletes: true}.sized(cuckoo.Plan, limit),
	}
}

func (c choice) sized(plan func(limit uint64) (filters.Plan, error), limit uint64) choice {
	p, err := plan(filters.NoLimit)
	if tooBig, ok := errors.AsType[*filters.SizeError](err); ok {
		err = fmt.Errorf("it needs %s, and one key holds at most %s", size(tooBig.Need), size(tooBig.Limit))
	}
	if err != nil {
		return choice{Type: c.Type, Deletes: c.Deletes, Problem: err.Error()}
	}
	c.Bytes, c.RateAtCapacity = p.Bytes, p.RateAtCapacity
	_, err = plan(limit)
	if tooBig, ok := errors.AsType[*filters.SizeError](err); ok {
		c.Problem = fmt.Sprintf("it is over the %s limit per key; start ffkv with --max-filter-bytes %dMiB or more",
			humanize.IBytes(limit), (tooBig.Need+humanize.MiByte-1)/humanize.MiByte)
	}
	return c
}

func size(bytes uint64) string { return humanize.IBytesN(bytes, 3) }

func formatPlan(choices []choice, items float64, itemBytes uint16) string {
	rows := []string{"", "memory", "bits an item", "false positives at capacity", "deletes"}
	var commands, problems string
	for _, c := range choices {
		cells := []string{c.Type, size(c.Bytes), fmt.Sprintf("%.1f", 8*float64(c.Bytes)/items), fmt.Sprintf("%.2g", c.RateAtCapacity), "no"}
		if c.Deletes {
			cells[4] = "yes"
		}
		if c.Reserve != "" {
			commands += c.Reserve + "\n"
		}
		if c.Problem != "" {
			problems += fmt.Sprintf("%s: %s.\n", c.Type, c.Problem)
		}
		if c.Problem != "" && c.Reserve == "" {
			copy(cells[1:], []string{"-", "-", "-"})
		}
		for i := range rows {
			rows[i] += "\t" + cells[i]
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.Join(rows, "\n")) // A Builder takes everything.
	_ = table.Flush()
	fmt.Fprintf(&text, "\nThe exact set is items of %d bytes, before any overhead. A Cuckoo filter can delete only what was added.\n", itemBytes)
	for _, section := range []string{commands, problems} {
		if section != "" {
			text.WriteString("\n" + section)
		}
	}
	return text.String()
}
