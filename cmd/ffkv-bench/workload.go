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
)

// shape is how clients send their items.
type shape struct {
	name                              string
	perCommand, pipeline, connections int
	// share is how many items are timed, as a part of the capacity.
	share      float64
	durability durability
}

// items is how many one request holds.
func (s shape) items() int { return s.perCommand * s.pipeline }

var (
	bulk             = shape{"1,000 items a command", 1000, 1, 16, 1, everysec}
	deepPipelines    = shape{"pipelines of 256", 1, 256, 16, 0.25, everysec}
	shallowPipelines = shape{"pipelines of 32", 1, 32, 16, 0.15, everysec}
	unpipelined      = shape{"no pipeline, 50 connections", 1, 1, 50, 0.015, everysec}
	filterShapes     = []shape{
		bulk,
		{"100 items a command", 100, 1, 16, 0.5, everysec},
		deepPipelines,
		shallowPipelines,
		unpipelined,
		{"1,000 items a command, strict", 1000, 1, 16, 1, strict},
		{"pipelines of 256, strict", 1, 256, 16, 0.25, strict},
		{"no pipeline, 50 connections, strict", 1, 1, 50, 0.01, strict},
		{"no pipeline, one connection, strict", 1, 1, 1, 0.0005, strict},
	}
)

// dataType is what a workload adds to or looks up in.
type dataType interface {
	fmt.Stringer
	// prepare readies an empty server.
	prepare(s *server, w workload, capacity int) error
	// command has itemTemplate for each item.
	command(w workload) []string
	newChecker(w workload) checker
	// judge takes the checkers of all connections, for what no single reply shows.
	judge(w workload, checkers []checker) error
}

// checker checks the replies of one connection. Items are numbered.
type checker interface {
	// size is the length of the replies to the request that starts at an item.
	size(first int) int
	check(first int, replies []byte) error
}

// workload is one row. Adds are of new items. Of lookups, every other one is of an absent item.
type workload struct {
	dataType dataType
	shape    shape
	lookup   bool
}

func workloads() (all []workload) {
	add := func(t dataType, s shape) {
		if all = append(all, workload{t, s, false}); s.durability != strict {
			all = append(all, workload{t, s, true})
		}
	}
	for _, s := range filterShapes {
		for _, f := range filterTypes {
			add(f, s)
		}
	}
	for _, s := range []shape{shallowPipelines, unpipelined} {
		for _, e := range exactTypes {
			add(e, s)
		}
	}
	return all
}

func (w workload) String() string {
	if w.lookup {
		return fmt.Sprintf("%v lookup, %s", w.dataType, w.shape.name)
	}
	return fmt.Sprintf("%v add, %s", w.dataType, w.shape.name)
}

func (s *server) fill(w workload, items int) error {
	_, _, err := w.drive(s.address, items)
	time.Sleep(time.Second) // Both servers are still syncing.
	return err
}

type result struct {
	itemsPerSecond float64
	// CPU seconds for each item.
	serverCPU, clientCPU float64
}

func newResult(items int, took time.Duration, cpuBefore, cpuAfter [2]float64) result {
	n := float64(items)
	return result{n / took.Seconds(), (cpuAfter[0] - cpuBefore[0]) / n, (cpuAfter[1] - cpuBefore[1]) / n}
}

// measure runs one round on a fresh server.
func (w workload) measure(ctx context.Context, p product, dir string, capacity int) (_ result, err error) {
	s, err := p.start(ctx, dir, w.shape.durability)
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	capacity -= capacity % bulk.perCommand
	if err := w.dataType.prepare(s, w, capacity); err != nil {
		return result{}, err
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
	return newResult(items, took, cpuBefore, cpuAfter), err
}
