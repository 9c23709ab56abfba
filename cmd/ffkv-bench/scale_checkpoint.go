package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/dustin/go-humanize"
)

// checkpointing is about filters of 1 GiB in all, at the usual capacity.
func checkpointing(capacity int) experiment {
	total := float64(capacity) / usualCapacity * (1 << 30)
	size := humanize.IBytes(uint64(total))
	longest := atMost("Longest such round trip, ms", 50)
	longest.worst = true
	return experiment{[]figure{
		atMost("p99 of adds during a checkpoint of "+size+", strict, ms", 10), longest,
		atMost("Resident memory between checkpoints, over 1.15× the arrays, MiB", 96),
		atMost("Written by a checkpoint after one add, MiB", 2),
		{name: "Restart with " + size + " of filters that are not in the system's cache, s"},
		atMost("That restart, as a multiple of reading as many bytes of its files", 2),
	}, strict, false, func(ctx context.Context, s *server) ([]float64, error) {
		t, arrays, err := s.fillWithFilters(capacity, total)
		if err != nil {
			return nil, err
		}
		trips, err := t.addDuringCheckpoint()
		if err != nil {
			return nil, err
		}
		err = s.do("SAVE")
		_, idleErr := s.awaitIdle()
		status, statusErr := s.status()
		written, writeErr := s.checkpointOneAdd()
		if err := errors.Join(err, idleErr, statusErr, writeErr); err != nil {
			return nil, err
		}
		started, read, err := s.restartCold(ctx, arrays)
		return []float64{
			1000 * trips.percentile(99).Seconds(), 1000 * trips.percentile(100).Seconds(),
			(float64(status.VmRSS) - 1.15*arrays) / mebibyte, float64(written) / mebibyte, started, started / read,
		}, errors.Join(err, t.requireItems(bloom))
	}}
}

// fillWithFilters copies a full filter, whose bits are noise, and changes every page of each copy.
func (s *server) fillWithFilters(capacity int, total float64) (t staged, arrays float64, err error) {
	w := bloom.lookups(bulk)
	w.filters[0].rate, w.filled = 0.00001, 0.9
	if t, err = s.prepare(w, capacity); err != nil {
		return t, 0, err
	}
	size, err := s.filterBytes(bloom.key())
	for key := []byte(bloom.key()); float64(t.keys)*size < total && err == nil; t.keys++ {
		numberKey(key[len(key)-8:], uint64(t.keys))
		err = s.do("COPY", bloom.key(), string(key))
	}
	if err == nil {
		err = s.do("SAVE")
	}
	if t.verbs = w.fills; err == nil {
		_, err = t.run(capacity/10, nil)
	}
	return t, size * float64(t.keys), err
}

func (t staged) addDuringCheckpoint() (timing, error) {
	var done atomic.Bool
	saved := make(chan error)
	go func() {
		err := t.do("SAVE")
		done.Store(true)
		saved <- err
	}()
	t.verbs, t.shape, t.items = []verb{bloom.adding()}, shape{perCommand: 1, pipeline: 1, connections: 16}, 2*t.capacity
	trips, err := t.run(t.capacity, &done)
	return trips, errors.Join(err, <-saved)
}

func (s *server) checkpointOneAdd() (written uint64, err error) {
	before, err := s.bytesWritten()
	err = errors.Join(err, s.do("BF.ADD", bloom.key(), "one more"), s.do("SAVE"))
	_, idleErr := s.awaitIdle()
	after, afterErr := s.bytesWritten()
	return after - before, errors.Join(err, idleErr, afterErr)
}

// restartCold returns the seconds that a start takes, and that reading so many bytes of the same files does.
func (s *server) restartCold(ctx context.Context, bytes float64) (started, read float64, err error) {
	s.end(syscall.SIGTERM)
	forget := func() { s.eachFile(func(file *os.File) { err = errors.Join(err, uncache(file)) }) }
	forget()
	read, _ = timed(func() error {
		bytes /= float64(s.readFiles()) // They may have old versions of pages too.
		return nil
	})
	if forget(); err != nil {
		return 0, 0, fmt.Errorf("cannot drop the files from the system's cache: %w", err)
	}
	took, err := s.restart(ctx, syscall.SIGTERM)
	return took.Seconds(), read * bytes, err
}
