package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	usualItemBytes = 24
	// usualLeeway is the share of doubtful answers that may be wrong. It is far above what either
	// server promises, and far below what a server that ignored the items would give.
	usualLeeway = 0.05
)

// shape is how clients send their items.
type shape struct {
	name                              string
	perCommand, pipeline, connections int
	// timed is how many items are, as a share of the capacity.
	timed      float64
	durability durability
}

// items is how many one request holds.
func (s shape) items() int { return s.perCommand * s.pipeline }

func (s shape) strict() shape {
	s.name, s.durability = s.name+", strict", strict
	return s
}

// reservation is a filter in each of a workload's keys.
type reservation struct {
	filter  filter
	rate    float64 // or 0 for the default
	share   float64 // of the capacity, in all of them together
	options []string
}

// workload is one row of a table of speed.
type workload struct {
	subject string
	shape
	// The server gets its filters, and each of fills adds a share of the capacity. Then verbs take turns.
	filters      []reservation
	fills, verbs []verb
	filled       float64

	// These may be left out. With itemsPerKey, the keys are as many as take the capacity.
	itemBytes, keys, itemsPerKey    int
	leeway                          float64
	inTransaction, secure, ffkvOnly bool
	target                          float64 // as a multiple of the peer's speed
}

func (w workload) String() string { return w.subject + ", " + w.name }

func (w workload) writes() bool {
	return slices.ContainsFunc(w.verbs, func(v verb) bool { return v.writes })
}

// staged is a workload on a server that is ready for it.
type staged struct {
	workload
	*server
	capacity, items int // items are those that it was filled with
}

func (s *server) prepare(w workload, capacity int) (t staged, err error) {
	if w.itemsPerKey > 0 {
		w.keys = capacity / w.itemsPerKey
	}
	w.itemBytes, w.keys = cmp.Or(w.itemBytes, usualItemBytes), cmp.Or(w.keys, 1)
	t = staged{w, s, capacity, 0}
	for _, r := range w.filters {
		if err := t.reserve(r); err != nil {
			return t, err
		}
	}
	for _, v := range w.fills {
		filling := staged{workload: w, server: s}
		filling.verbs, filling.inTransaction, filling.shape = []verb{v}, false, bulk
		if v.many == nil || w.keys > 1 { // The size of a command has a say in an item's key.
			filling.perCommand, filling.pipeline = w.perCommand, 1+200/w.perCommand
		}
		filled, err := filling.run(int(w.filled*float64(capacity)), nil)
		if t.items = min(cmp.Or(t.items, filled.items), filled.items); err != nil {
			return t, err
		}
		time.Sleep(min(time.Second, filled.took)) // The server is still syncing.
	}
	return t, nil
}

func (t staged) reserve(r reservation) error {
	args := r.filter.reserve(r.rate, max(r.filter.minCapacity, int(r.share*float64(t.capacity))/t.keys), r.options...)
	by := shape{perCommand: 1, pipeline: 1, connections: min(t.keys, 50)}
	_, err := t.drive(by, t.keys, func(conn net.Conn) exchange {
		client, key := resp.NewClient(conn), []byte(r.filter.key())
		return func(number int) error {
			numberKey(key[len(key)-8:], uint64(number))
			_, err := succeeded(client.Do(append([]string{r.filter.prefix + "RESERVE", string(key)}, args...)...))
			return err
		}
	})
	return err
}

// run sends about so many items, or fewer once enough is set, and checks the answers.
func (t staged) run(items int, enough *atomic.Bool) (timing, error) {
	var counts []*[2]int // of doubtful answers, and of the wrong ones
	took, err := t.drive(t.shape, max(items, t.shape.items()), func(conn net.Conn) exchange {
		scripts, count := t.scripts(), new([2]int)
		counts = append(counts, count)
		var replies []byte
		return func(first int) error {
			if enough != nil && enough.Load() && first > 0 { // A timing needs one round trip.
				return errEnough
			}
			s := scripts[first/t.shape.items()%len(scripts)]
			replies = slices.Grow(replies[:0], len(s.want))[:len(s.want)]
			if err := roundTrip(conn, s.number(&t.workload, first, t.items), replies); err != nil {
				return err
			}
			wrong, err := s.check(replies)
			count[0], count[1] = count[0]+s.doubtful, count[1]+wrong
			return err
		}
	})
	var doubtful, wrong int
	for _, count := range counts {
		doubtful, wrong = doubtful+count[0], wrong+count[1]
	}
	const byChance = 10
	if err == nil && float64(wrong-byChance) > cmp.Or(t.leeway, usualLeeway)*float64(doubtful) {
		err = fmt.Errorf("%d of %d answers are false positives", wrong, doubtful)
	}
	return took, err
}

// entrant measures a workload on a product, round after round. Each that writes gets a fresh server.
type entrant struct {
	product  product
	w        workload
	dir      string
	capacity int
	staged   staged
}

func (e *entrant) measure(ctx context.Context) (result, error) {
	if e.staged.server == nil {
		s, err := e.product.start(ctx, e.dir, e.w.durability, e.w.secure)
		if err != nil {
			return result{}, err
		}
		if e.staged, err = s.prepare(e.w, e.capacity); err != nil {
			return result{}, err
		}
	}
	r, err := e.staged.measure(e.staged.cpuSeconds, func() (timing, error) { return e.staged.run(int(e.w.timed*float64(e.capacity)), nil) })
	if err == nil && e.w.writes() {
		err = e.leave()
	}
	return r, err
}

func (e *entrant) leave() error {
	s := e.staged.server
	if e.staged.server = nil; s == nil {
		return nil
	}
	return s.stop()
}
