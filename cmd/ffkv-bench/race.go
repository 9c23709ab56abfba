package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// result is one round of one server.
type result struct {
	itemsPerSecond float64
	// CPU seconds for each item.
	serverCPU, clientCPU float64
	p50, p99             time.Duration // of a request and its replies
}

// measure calls run between two readings of the CPU time, of which the last is made by after.
func (s *server) measure(after func() ([2]float64, error), run func() (timing, error)) (result, error) {
	before, err := s.cpuSeconds()
	if err != nil {
		return result{}, err
	}
	t, err := run()
	if err != nil {
		return result{}, err
	}
	cpu, err := after()
	n := float64(t.items)
	return result{n / t.took.Seconds(), (cpu[0] - before[0]) / n, (cpu[1] - before[1]) / n, t.percentile(50), t.percentile(99)}, err
}

// printSpeedHeader is for one server, or for two if the second has a name.
func printSpeedHeader(first, second string) {
	of := func(name string) []string { return []string{name + ", M items/s", "CPU, ns/item", "p50 / p99, ms"} }
	columns := append([]string{"workload"}, of(first)...)
	if second != "" {
		columns = append(append(columns, of(second)...), "ratio", "range", "target")
	}
	printHeader(columns...)
}

// rival is one server of a row, with what the table says of its settings.
type rival struct {
	name, setting string
	measure       func() (result, error)
	rounds        []result
}

func (r rival) speed() float64 {
	return median(r.rounds, func(r result) float64 { return r.itemsPerSecond })
}

func (r rival) cells() []string {
	cpu := func(of func(result) float64) float64 { return 1e9 * median(r.rounds, of) }
	ms := func(of func(result) time.Duration) float64 {
		return 1000 * median(r.rounds, func(r result) float64 { return of(r).Seconds() })
	}
	return []string{
		fmt.Sprintf("%.3g%s", r.speed()/1e6, r.setting),
		fmt.Sprintf("%.0f / %.0f", cpu(func(r result) float64 { return r.serverCPU }), cpu(func(r result) float64 { return r.clientCPU })),
		fmt.Sprintf("%.2f / %.2f", ms(func(r result) time.Duration { return r.p50 }), ms(func(r result) time.Duration { return r.p99 })),
	}
}

// race has the rivals take turns, so that drift in the machine hits all. It prints the first beside the fastest
// of the rest, and returns the ratio of their speeds, or 0 if the first is alone.
func race(name string, target float64, rounds int, rivals []rival) (ratio float64, err error) {
	for range rounds {
		for i, r := range rivals {
			round, err := r.measure()
			if err != nil {
				return 0, fmt.Errorf("%s, on %s: %w", name, r.name, err)
			}
			rivals[i].rounds = append(rivals[i].rounds, round)
		}
	}
	ours := rivals[0]
	cells := append([]string{name}, ours.cells()...)
	if len(rivals) > 1 {
		best := slices.MaxFunc(rivals[1:], func(a, b rival) int { return cmp.Compare(a.speed(), b.speed()) })
		ratio = ours.speed() / best.speed()
		ratios := make([]float64, rounds)
		for i := range ratios {
			ratios[i] = ours.rounds[i].itemsPerSecond / best.rounds[i].itemsPerSecond
		}
		cells = append(append(cells, best.cells()...), fmt.Sprintf("%.2f×", ratio),
			fmt.Sprintf("%.2f–%.2f", slices.Min(ratios), slices.Max(ratios)), verdict(fmt.Sprintf("%g×", target), ratio >= target))
	}
	printLine(cells...)
	return ratio, nil
}
