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
	peer := ""
	if len(products) > 1 {
		peer = "peer"
	}
	printHeader("ffkv", peer)
	for _, w := range rows {
		err := printRow(w.String(), r.rounds, len(products), func(i int) (result, error) { return w.measure(ctx, products[i], o.dir, r.capacity) })
		if err != nil {
			return err
		}
	}
	return nil
}

// printHeader starts a table of one server, or of two if the second has a name.
func printHeader(first, second string) {
	header, rule := "| workload | "+first+", M items/s | server / client CPU, ns/item |", "|---|--:|--:|"
	if second != "" {
		header, rule = header+" "+second+", M items/s | server / client CPU, ns/item | ratio | range |", rule+"--:|--:|--:|--:|"
	}
	fmt.Printf("%s\n%s\n", header, rule)
}

// printRow has the servers take turns, so that drift in the machine hits both.
func printRow(name string, rounds, servers int, measure func(server int) (result, error)) error {
	results := make([][]result, servers)
	for range rounds {
		for i := range results {
			round, err := measure(i)
			if err != nil {
				return fmt.Errorf("%s, on %s: %w", name, []string{"the first server", "the second server"}[i], err)
			}
			results[i] = append(results[i], round)
		}
	}
	fmt.Println(formatRow(name, results))
	return nil
}

func formatRow(name string, results [][]result) string {
	row := fmt.Sprintf("| %s |", name)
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
