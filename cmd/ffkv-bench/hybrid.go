package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"github.com/spf13/pflag"
)

// hybridRun loads one data set into ffkv with hybrid storage and into Kvrocks, and times commands over it.
type hybridRun struct {
	kvrocks, rows, durability          string
	rounds, members, cacheMiB, workers int
}

func (r *hybridRun) declare(flags *pflag.FlagSet) {
	flags.StringVar(&r.kvrocks, "kvrocks", "", "`PATH` of kvrocks; without it, ffkv runs alone")
	flags.IntVar(&r.workers, "workers", runtime.NumCPU(), "the peer's workers setting")
	flags.StringVar(&r.rows, "rows", "", "run only the rows that match `REGEXP`")
	flags.IntVar(&r.rounds, "rounds", 3, "rounds to take the median of")
	flags.IntVar(&r.members, "members", 20_000_000, "members of the set and items of the filter, beside a quarter as many strings")
	flags.IntVar(&r.cacheMiB, "cache-mib", 256, "the cache of each server")
	flags.StringVar(&r.durability, "durability", string(everysec), "`MODE` of each server: everysec or strict")
}

func (r *hybridRun) products(o options) []product {
	products := []product{ffkvProduct(o.ffkv, "--storage", "hybrid", "--cache-bytes", fmt.Sprint(r.cacheMiB, "MiB"))}
	if r.kvrocks == "" {
		return products
	}
	// Unless it syncs each write, Kvrocks leaves its log to the operating system.
	return append(products, product{name: "Kvrocks", path: r.kvrocks, args: func(s *server, d durability) []string {
		return []string{
			"--bind", host, "--port", s.port, "--dir", s.dataDir(), "--workers", strconv.Itoa(r.workers),
			"--rocksdb.block_size", "4096", // As in ffkv.
			"--rocksdb.block_cache_size", strconv.Itoa(r.cacheMiB), "--rocksdb.write_options.sync", map[durability]string{everysec: "no", strict: "yes"}[d],
		}
	}})
}

func (r *hybridRun) run(ctx context.Context, o options) error {
	selected, err := regexp.Compile(r.rows)
	if err != nil {
		return err
	}
	if d := durability(r.durability); r.rounds < 1 || r.members < minCapacity || d != everysec && d != strict {
		return fmt.Errorf("--rounds must be at least 1, --members at least %d, and --durability everysec or strict", minCapacity)
	}
	if err := r.runExact(ctx, o, matching(exactRows(), selected)); err != nil {
		return err
	}
	return r.runFilters(ctx, o, selected)
}

func (r *hybridRun) runExact(ctx context.Context, o options, rows []exactRow) (err error) {
	if len(rows) == 0 {
		return nil
	}
	var sets []*dataSet
	var loads []time.Duration
	products := r.products(o)
	for i, p := range products {
		s, startErr := p.start(ctx, o.dir, durability(r.durability), false)
		if startErr != nil {
			return fmt.Errorf("%s: %w", p.name, startErr)
		}
		defer func() { err = errors.Join(err, s.stop()) }()
		if i == 0 {
			_, err = s.prepare(bloom.lookups(bulk), r.members)
		}
		started, set := time.Now(), &dataSet{server: s, members: r.members}
		err = errors.Join(err, set.load())
		sets, loads = append(sets, set), append(loads, time.Since(started))
		if _, idleErr := s.awaitIdle(); err != nil || idleErr != nil {
			return fmt.Errorf("%s: %w", p.name, errors.Join(err, idleErr))
		}
	}
	printSpeedHeader("ffkv", []string{"", "Kvrocks"}[len(sets)-1])
	for _, row := range rows {
		var rivals []rival
		for _, set := range sets {
			rivals = append(rivals, rival{name: set.product.name, measure: func() (result, error) { return set.measure(row) }})
		}
		if _, err := race(row.String(), row.target, r.rounds, rivals); err != nil {
			return err
		}
	}
	fmt.Println()
	printHeader("server", "load, s", "peak resident memory", "start after kill -9 under SETs, s", "start after a clean stop, s")
	for i, set := range sets {
		peak, killed, stopped, err := set.restarts(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", products[i].name, err)
		}
		fmt.Printf("| %s | %.0f | %s | %.2f | %.2f |\n", products[i].name, loads[i].Seconds(), humanize.IBytes(peak), killed.Seconds(), stopped.Seconds())
	}
	fmt.Println()
	return nil
}

// restarts kills the server right after a run of SETs, when its log is long, and checks its data after each start.
func (d *dataSet) restarts(ctx context.Context) (peak uint64, killed, stopped time.Duration, err error) {
	if _, err = d.driveExact(shallowPipelines, d.strings/4, func(x *dialogue, n int) { x.set(d.pick(n, d.strings)) }); err != nil {
		return 0, 0, 0, err
	}
	restart := func(signal os.Signal) (took time.Duration) {
		var status procfs.ProcStatus
		if err == nil {
			status, err = d.status()
		}
		if peak = max(peak, status.VmHWM); err == nil {
			took, err = d.restart(ctx, signal)
		}
		if err == nil {
			_, err = d.driveExact(shallowPipelines, 10_000, func(x *dialogue, n int) {
				x.get(d.pick(n, d.strings))
				x.onSet("SISMEMBER", d.pick(n, d.members), 1, 1)
			})
		}
		return took
	}
	killed, stopped = restart(os.Kill), restart(syscall.SIGTERM)
	return peak, killed, stopped, err
}

// runFilters compares the two kinds of storage, each on a new server.
func (r *hybridRun) runFilters(ctx context.Context, o options, selected *regexp.Regexp) error {
	var rows []workload
	for _, s := range []shape{bulk, shallowPipelines, unpipelined} {
		s.durability = durability(r.durability)
		rows = append(rows, bloom.adds(s), bloom.lookups(s), cuckoo.adds(s), cuckoo.lookups(s))
	}
	products := []product{r.products(o)[0], ffkvProduct(o.ffkv)}
	for i, w := range matching(rows, selected) {
		if i == 0 {
			printSpeedHeader("hybrid", "memory")
		}
		w.target = 0.95
		if _, err := w.race(ctx, products, o.dir, r.rounds, r.members); err != nil {
			return err
		}
	}
	return nil
}
