package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/filters"
)

var planVerb = verb{
	name: "plan", summary: "Compare a Bloom filter, a Cuckoo filter and an exact set",
	details: "It needs --items and --error, and no server.",
	example: "plan --items 1e7 --error 0.001",
	shared:  []string{"max-filter-bytes"}, declare: declarePlan,
}

// maxItems keeps a count exact as a float.
const maxItems = 1e15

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

func declarePlan(flags *pflag.FlagSet) action {
	items := flags.Float64("items", 0, "`N` distinct items, such as 5000000 or 5e6")
	rate := flags.Float64("error", 0, "the highest false positive `RATE` to allow, such as 0.01 for 1%")
	itemBytes := flags.Uint16("item-bytes", 36, "an item's mean length in `BYTES`, for the exact set")
	return func(_ context.Context, o *options, _ []string) error {
		err := cmp.Or(checkCount("--items", *items), checkRate(*rate))
		if !flags.Changed("items") || !flags.Changed("error") {
			err = errors.New("plan needs --items and --error")
		}
		if err != nil {
			return usageError(err, "plan")
		}
		o.report(plan{items: *items, itemBytes: *itemBytes, choices: append(filterChoices(int64(*items), *rate, o.local.Engine.MaxFilterBytes),
			choice{Type: "exact set", Bytes: uint64(min(*items*float64(*itemBytes), math.MaxInt64)), Deletes: true})})
		return nil
	}
}

func checkCount(option string, items float64) error {
	if items < 1 || items > maxItems || items != math.Floor(items) {
		return fmt.Errorf("%s must be a whole number from 1 to %g", option, float64(maxItems))
	}
	return nil
}

func checkRate(rate float64) error {
	return filters.BloomParams{ErrorRate: rate, Capacity: 1}.Validate()
}

type plan struct {
	choices   []choice
	items     float64
	itemBytes uint16
}

func (p plan) MarshalJSON() ([]byte, error) { return json.Marshal(p.choices) }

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

func (p plan) String() string {
	rows := []string{"", "memory", "bits an item", "false positives at capacity", "deletes"}
	var commands, problems string
	for _, c := range p.choices {
		cells := []string{c.Type, size(c.Bytes), fmt.Sprintf("%.1f", 8*float64(c.Bytes)/p.items), fmt.Sprintf("%.2g", c.RateAtCapacity), "no"}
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
	fmt.Fprintf(&text, "\nThe exact set is items of %d bytes, before any overhead. A Cuckoo filter can delete only what was added.\n", p.itemBytes)
	for _, section := range []string{commands, problems} {
		if section != "" {
			text.WriteString("\n" + section)
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}
