// Command ffkv-bench measures ffkv, beside Redis with RedisBloom if it is told
// where they are. It starts each server itself, on loopback.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"

	"github.com/spf13/pflag"
)

type options struct {
	ffkv, redis, module, dir string
	rows                     string
	rounds, peerThreads      int
	capacity                 int
}

func main() {
	var o options
	flags := pflag.NewFlagSet("ffkv-bench", pflag.ExitOnError)
	flags.SortFlags = false
	flags.StringVar(&o.ffkv, "ffkv", "ffkv", "`PATH` of the ffkv daemon")
	flags.StringVar(&o.redis, "redis-server", "", "`PATH` of redis-server; without it, ffkv runs alone")
	flags.StringVar(&o.module, "redisbloom", "", "`PATH` of the RedisBloom module")
	flags.IntVar(&o.peerThreads, "io-threads", 1, "the peer's io-threads setting")
	flags.StringVar(&o.dir, "dir", ".", "`DIR` in which the servers keep their data while they run; it must be on a real disk")
	flags.StringVar(&o.rows, "rows", "", "run only the rows that match `REGEXP`")
	flags.IntVar(&o.rounds, "rounds", 3, "rounds to take the median of")
	flags.IntVar(&o.capacity, "capacity", 20_000_000, "items that each filter is reserved for")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ffkv-bench:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) error {
	selected, err := regexp.Compile(o.rows)
	switch {
	case err != nil:
		return err
	case (o.redis == "") != (o.module == ""):
		return errors.New("give both --redis-server and --redisbloom, or neither")
	case o.rounds < 1 || o.capacity < minCapacity:
		return fmt.Errorf("--rounds must be at least 1, and --capacity at least %d", minCapacity)
	}
	products := []product{ffkvProduct(o.ffkv)}
	header, rule := "| workload | ffkv, M items/s | server / client CPU, ns/item |", "|---|--:|--:|"
	if o.redis != "" {
		products = append(products, peerProduct(o.redis, o.module, o.peerThreads))
		header, rule = header+" peer, M items/s | server / client CPU, ns/item | ratio | range |", rule+"--:|--:|--:|--:|"
	}
	rows := slices.DeleteFunc(workloads(), func(w workload) bool { return !selected.MatchString(w.String()) })
	if len(rows) == 0 {
		return fmt.Errorf("no row matches %q", o.rows)
	}
	fmt.Printf("%s\n%s\n", header, rule)
	for _, w := range rows {
		// The servers take turns, so that drift in the machine hits both.
		results := make([][]result, len(products))
		for range o.rounds {
			for i, p := range products {
				r, err := w.measure(ctx, p, o.dir, o.capacity)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", p.name, w, cmp.Or(ctx.Err(), err))
				}
				results[i] = append(results[i], r)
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
