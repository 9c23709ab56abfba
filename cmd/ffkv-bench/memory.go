package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

type memoryRow struct {
	name    string
	filter  filter
	reserve []string
	items   int
	// All items are to fit, in at most so many bits each, at this rate or less.
	bits, rate float64
}

func memoryRows() []memoryRow {
	const million = 1_000_000
	rows := []memoryRow{
		{"Bloom 0.01", bloom, bloom.reserve(0.01, million), million, 10.6, 0.01},
		{"Bloom 0.001", bloom, bloom.reserve(0.001, million), million, 15.4, 0.001},
		{"Bloom 0.0001", bloom, bloom.reserve(0.0001, million), million, 20.6, 0.0001},
		{"Bloom 0.01 NONSCALING", bloom, bloom.reserve(0.01, million, "NONSCALING"), million, 10.1, 0.01},
		{"Bloom made by an add", bloom, nil, 5 * million, 32, 0.01},
		{"Cuckoo", cuckoo, cuckoo.reserve(0, million), million, 15, 0.001},
		{"Cuckoo", cuckoo, cuckoo.reserve(0, 5*million), 5 * million, 15, 0.001},
		{"Cuckoo made by an add", cuckoo, nil, 5 * million, 40, 0.002},
	}
	for i, size := range []string{"1", "2", "4"} {
		rows = append(rows, memoryRow{"Cuckoo EXPANSION 0 BUCKETSIZE " + size, cuckoo, cuckoo.reserve(0, million, "EXPANSION", "0", "BUCKETSIZE", size),
			million, []float64{26, 15, 15}[i], 0.002})
	}
	return rows
}

func (row memoryRow) String() string { return row.name }

// memoryTable has what common filters cost and deliver. --quick leaves out the larger ones.
func (c *comparison) memoryTable(ctx context.Context) error {
	rows := slices.DeleteFunc(matching(memoryRows(), c.selected), func(row memoryRow) bool { return c.quick && row.items > 2*quickCapacity })
	if !c.startTable(len(rows)) {
		return nil
	}
	columns := []string{"filter", "items"}
	for _, p := range c.products {
		columns = append(columns, p.name+": items that fit", "bits an item", "false positives")
	}
	printHeader(append(columns, "ffkv's target")...)
	for _, row := range rows {
		cells, met := []string{row.name, strconv.Itoa(row.items)}, false
		for i, p := range c.products {
			err := p.with(ctx, c.dir, volatile, func(s *server) error {
				fit, bits, found, err := row.measure(s.address, c.capacity)
				// Rounded down, so that 100% is every item.
				cells = append(cells, fmt.Sprintf("%g%%", float64(1000*fit/row.items)/10), fmt.Sprintf("%.2f", bits), fmt.Sprintf("%.3g%%", 100*found.rate()))
				met = met || i == 0 && fit == row.items && bits <= row.bits && !found.exceeds(row.rate)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
		}
		printLine(append(cells, verdict(fmt.Sprintf("%g bits, %g%%", row.bits, 100*row.rate), met))...)
	}
	return nil
}

func (row memoryRow) measure(address string, probes int) (fit int, bits float64, found sample, err error) {
	const hits = 10_000
	s, err := newSubject(address, row.filter, row.filter.key(), uuids, row.reserve)
	if err != nil {
		return 0, 0, found, err
	}
	var bytes float64
	err = errors.Join(s.offer(row.items), s.requirePresent(presentChecks), s.numbers("INFO", map[string]*float64{"Size": &bytes}))
	found, probeErr := s.probe(hits, probes)
	return s.intact, 8 * bytes / float64(s.intact), found, errors.Join(err, probeErr, s.close())
}
