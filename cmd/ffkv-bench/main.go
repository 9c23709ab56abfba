// Command ffkv-bench measures ffkv, beside Redis with RedisBloom or beside Kvrocks
// if it is told where they are. It starts each server itself, on loopback.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

const usage = `Usage: ffkv-bench [BENCHMARK] [OPTION...]

  targets    speed, memory and scale (the default)
  speed      items a second, CPU time and latency, for each way to send items
  memory     bits an item and false positives of common filters
  scale      the log, restarts, checkpoints, resident memory, dumps and ffkv-cli
  wide       speed with other sizes, mixes and settings
  tenfold    time and memory of each ffkv-cli verb and of a start, at two sizes
  hybrid     speed with hybrid storage, over data that is larger than its cache
  accuracy   false positives against the ceiling and the STATS estimate
  chart      false positives against fill and growth, as an SVG file

`

// options are those of every benchmark.
type options struct{ ffkv, dir string }

type benchmark interface {
	declare(flags *pflag.FlagSet)
	run(ctx context.Context, o options) error
}

func main() {
	name, args := "targets", os.Args[1:]
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	speed, memory, scale := (*comparison).speedTable, (*comparison).memoryTable, (*comparison).scaleTable
	b := map[string]benchmark{
		"targets": tables(speed, memory, scale), "speed": tables(speed), "memory": tables(memory), "scale": tables(scale),
		"wide": tables((*comparison).wideTable), "tenfold": tables((*comparison).tenfoldTable),
		"hybrid": new(hybridRun), "accuracy": new(accuracyRun), "chart": new(chartRun),
	}[name]
	if b == nil {
		fail(2, fmt.Errorf("unknown benchmark %q (see --help)", name))
	}
	var o options
	flags := pflag.NewFlagSet("ffkv-bench", pflag.ExitOnError)
	flags.SortFlags = false
	flags.Usage = func() { fmt.Fprintf(os.Stderr, "%sOptions of %s:\n%s", usage, name, flags.FlagUsages()) }
	flags.StringVar(&o.ffkv, "ffkv", "ffkv", "`PATH` of the ffkv daemon")
	flags.StringVar(&o.dir, "dir", ".", "`DIR` in which the servers keep their data while they run; for speed it must be on a real disk")
	b.declare(flags)
	if _ = flags.Parse(args); flags.NArg() > 0 { // Parse exits on an error.
		fail(2, fmt.Errorf("unexpected argument %q; the benchmark's name comes first (see --help)", flags.Arg(0)))
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if err := b.run(ctx, o); err != nil {
		fail(1, cmp.Or(ctx.Err(), err))
	}
	stop()
}

// selectRows keeps the rows that --rows matches.
func selectRows[Row fmt.Stringer](rows []Row, pattern string) ([]Row, error) {
	selected, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	if rows = matching(rows, selected); len(rows) == 0 {
		return nil, fmt.Errorf("no row matches %q", pattern)
	}
	return rows, nil
}

func matching[Row fmt.Stringer](rows []Row, selected *regexp.Regexp) []Row {
	return slices.DeleteFunc(rows, func(row Row) bool { return !selected.MatchString(row.String()) })
}

func fail(status int, err error) {
	fmt.Fprintln(os.Stderr, "ffkv-bench:", err)
	os.Exit(status)
}
