package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
)

// speedRun times each workload on each product.
type speedRun struct {
	peer             peerOptions
	rows             string
	rounds, capacity int
}

func (r *speedRun) declare(flags *pflag.FlagSet) {
	r.peer.declare(flags)
	flags.StringVar(&r.rows, "rows", "", "run only the rows that match `REGEXP`")
	flags.IntVar(&r.rounds, "rounds", 3, "rounds to take the median of")
	flags.IntVar(&r.capacity, "capacity", 20_000_000, "items that each filter is reserved for")
}

func (r *speedRun) run(ctx context.Context, o options) error {
	rows, err := selectRows(workloads(), r.rows)
	if err != nil {
		return err
	}
	if r.rounds < 1 || r.capacity < minCapacity {
		return fmt.Errorf("--rounds must be at least 1, and --capacity at least %d", minCapacity)
	}
	products, err := r.peer.products(o)
	if err != nil {
		return err
	}
	header, rule := "| workload | ffkv, M items/s | server / client CPU, ns/item |", "|---|--:|--:|"
	if len(products) > 1 {
		header, rule = header+" peer, M items/s | server / client CPU, ns/item | ratio | range |", rule+"--:|--:|--:|--:|"
	}
	fmt.Printf("%s\n%s\n", header, rule)
	for _, w := range rows {
		// The servers take turns, so that drift in the machine hits both.
		results := make([][]result, len(products))
		for range r.rounds {
			for i, p := range products {
				round, err := w.measure(ctx, p, o.dir, r.capacity)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", p.name, w, err)
				}
				results[i] = append(results[i], round)
			}
		}
		fmt.Println(formatRow(w, results))
	}
	return nil
}

func formatRow(w workload, results [][]result) string {
	row := fmt.Sprintf("| %s |", w)
	speed := func(r result) float64 { return r.itemsPerSecond }
	server := func(r result) float64 { return r.serverCPU }
	client := func(r result) float64 { return r.clientCPU }
	for _, rounds := range results {
		row += fmt.Sprintf(" %.3g | %.0f / %.0f |", median(rounds, speed)/1e6, median(rounds, server)*1e9, median(rounds, client)*1e9)
	}
	if len(results) == 2 {
		ratios := make([]float64, len(results[0]))
		for i := range ratios {
			ratios[i] = speed(results[0][i]) / speed(results[1][i])
		}
		row += fmt.Sprintf(" %.2f× | %.2f–%.2f |",
			median(results[0], speed)/median(results[1], speed), slices.Min(ratios), slices.Max(ratios))
	}
	return row
}

func median(rounds []result, of func(result) float64) float64 {
	values := make([]float64, len(rounds))
	for i, r := range rounds {
		values[i] = of(r)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
