package main

import (
	"context"
	"errors"
)

func (c *comparison) speedTable(ctx context.Context) error { return c.timeRows(ctx, targetRows()) }
func (c *comparison) wideTable(ctx context.Context) error  { return c.timeRows(ctx, wideRows()) }

func (c *comparison) timeRows(ctx context.Context, rows []workload) error {
	if rows = matching(rows, c.selected); !c.startTable(len(rows)) {
		return nil
	}
	products := c.products
	if len(products) > 1 {
		products = append(products[:1:1], c.peer.variants()...)
		printSpeedHeader("ffkv", "peer")
	} else {
		printSpeedHeader("ffkv", "")
	}
	for _, w := range rows {
		ratio, err := w.race(ctx, products, c.dir, c.rounds, c.capacity)
		if err != nil {
			return err
		} else if ratio > 0 {
			c.outcomes = append(c.outcomes, outcome{w.String(), ratio, w.target})
		}
	}
	return nil
}

func (w workload) race(ctx context.Context, products []product, dir string, rounds, capacity int) (ratio float64, err error) {
	if w.ffkvOnly {
		products = products[:1]
	}
	if w.items() == 1 && rounds > 1 { // The servers are closer there than two rounds of one are.
		rounds = 2*rounds + 1
	}
	var rivals []rival
	for _, p := range products {
		e := &entrant{product: p, w: w, dir: dir, capacity: capacity}
		defer func() { err = errors.Join(err, e.leave()) }()
		rivals = append(rivals, rival{name: p.name, setting: p.setting, measure: func() (result, error) { return e.measure(ctx) }})
	}
	return race(w.String(), w.target, rounds, rivals)
}
