package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	key = "bench"
	// minCapacity gives every connection of every row something to send.
	minCapacity = 100_000
	// maxFalsePositives is far above what either server promises, and far below
	// what a server that ignored the items would give.
	maxFalsePositives = 0.05
)

// shape is how clients send their items.
type shape struct {
	name                              string
	perCommand, pipeline, connections int
	// share is how many items are timed, as a part of the capacity.
	share      float64
	durability durability
}

var (
	bulk   = shape{"1,000 items a command", 1000, 1, 16, 1, everysec}
	shapes = []shape{
		bulk,
		{"100 items a command", 100, 1, 16, 0.5, everysec},
		{"pipelines of 256", 1, 256, 16, 0.25, everysec},
		{"pipelines of 32", 1, 32, 16, 0.15, everysec},
		{"no pipeline, 50 connections", 1, 1, 50, 0.015, everysec},
		{"1,000 items a command, strict", 1000, 1, 16, 1, strict},
		{"pipelines of 256, strict", 1, 256, 16, 0.25, strict},
		{"no pipeline, 50 connections, strict", 1, 1, 50, 0.01, strict},
		{"no pipeline, one connection, strict", 1, 1, 1, 0.0005, strict},
	}
)

// workload is one row. Adds go into an empty filter. Lookups go to one that
// has been filled to capacity, and every other item is absent.
type workload struct {
	filter filter
	shape  shape
	lookup bool
}

func workloads() (all []workload) {
	for _, s := range shapes {
		for _, f := range filterTypes {
			all = append(all, workload{f, s, false})
			if s.durability != strict {
				all = append(all, workload{f, s, true})
			}
		}
	}
	return all
}

func (w workload) String() string {
	if w.lookup {
		return w.filter.name + " lookup, " + w.shape.name
	}
	return w.filter.name + " add, " + w.shape.name
}

func (w workload) command() []string {
	switch many := w.shape.perCommand > 1; {
	case w.lookup && many:
		return w.filter.lookupMany(key)
	case w.lookup:
		return w.filter.lookup(key)
	case many:
		return w.filter.addMany(key)
	}
	return w.filter.add(key)
}

type result struct {
	itemsPerSecond float64
	// CPU seconds for each item.
	serverCPU, clientCPU float64
}

// measure runs one round on a fresh server.
func (w workload) measure(ctx context.Context, p product, dir string, capacity int) (_ result, err error) {
	s, err := p.start(ctx, dir, w.shape.durability)
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := s.do(append([]string{w.filter.prefix + "RESERVE", key}, w.filter.reserve(0, capacity)...)...); err != nil {
		return result{}, err
	}
	capacity -= capacity % bulk.perCommand
	if w.lookup {
		if _, _, err := (workload{filter: w.filter, shape: bulk}).drive(s.address, capacity); err != nil {
			return result{}, err
		}
		time.Sleep(time.Second) // Both servers are still syncing the fill.
	}
	cpuBefore, err := s.cpuSeconds()
	if err != nil {
		return result{}, err
	}
	items, took, err := w.drive(s.address, int(float64(capacity)*w.shape.share))
	if err != nil {
		return result{}, err
	}
	cpuAfter, err := s.cpuSeconds()
	n := float64(items)
	return result{n / took.Seconds(), (cpuAfter[0] - cpuBefore[0]) / n, (cpuAfter[1] - cpuBefore[1]) / n}, err
}

// check compares the answers with what was sent.
func (w workload) check(t tally) error {
	switch {
	case w.lookup && t.no[0] > 0:
		return fmt.Errorf("%d items that were added are reported absent", t.no[0])
	case w.lookup && float64(t.yes[1]) > maxFalsePositives*float64(t.yes[1]+t.no[1]):
		return fmt.Errorf("%d of %d absent items are reported present", t.yes[1], t.yes[1]+t.no[1])
	case w.lookup:
		return nil
	}
	if no := t.no[0] + t.no[1]; no > 0 && (w.filter != bloom || float64(no) > maxFalsePositives*float64(t.items())) {
		return fmt.Errorf("%d of %d new items were not added", no, t.items())
	}
	return nil
}
