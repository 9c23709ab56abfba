package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
)

// memoryRun prints what common filters cost and deliver.
type memoryRun struct{ peer peerOptions }

func (r *memoryRun) declare(flags *pflag.FlagSet) { r.peer.declare(flags) }

type memoryRow struct {
	name    string
	filter  filter
	reserve []string
	items   int
}

func memoryRows() []memoryRow {
	const million = 1_000_000
	rows := []memoryRow{
		{"Bloom 0.01", bloom, bloom.reserve(0.01, million), million},
		{"Bloom 0.001", bloom, bloom.reserve(0.001, million), million},
		{"Bloom 0.0001", bloom, bloom.reserve(0.0001, million), million},
		{"Bloom 0.01 NONSCALING", bloom, bloom.reserve(0.01, million, "NONSCALING"), million},
		{"Bloom made by an add", bloom, nil, 5 * million},
		{"Cuckoo", cuckoo, cuckoo.reserve(0, million), million},
		{"Cuckoo", cuckoo, cuckoo.reserve(0, 5*million), 5 * million},
		{"Cuckoo made by an add", cuckoo, nil, 5 * million},
	}
	for _, size := range []string{"1", "2", "4"} {
		// The peer rounds its buckets up to a power of two, which here adds nothing.
		const capacity = 1 << 20
		rows = append(rows, memoryRow{"Cuckoo EXPANSION 0 BUCKETSIZE " + size, cuckoo, cuckoo.reserve(0, capacity, "EXPANSION", "0", "BUCKETSIZE", size), capacity})
	}
	return rows
}

func (r *memoryRun) run(ctx context.Context, o options) error {
	header, rule, rows := "| filter | items |", "|---|--:|", memoryRows()
	lines := make([]string, len(rows))
	err := r.peer.withEach(ctx, o, func(p product, address string) error {
		header, rule = header+fmt.Sprintf(" %s: items that fit | bits an item | false positives |", p.name), rule+"--:|--:|--:|"
		for i, row := range rows {
			cells, err := row.measure(address)
			if lines[i] += cells; err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Printf("%s\n%s\n", header, rule)
	for i, row := range rows {
		fmt.Printf("| %s | %d |%s\n", row.name, row.items, lines[i])
	}
	return nil
}

func (row memoryRow) measure(address string) (cells string, err error) {
	const hits, probes = 10_000, 20_000_000
	s, err := newSubject(address, row.filter, key, uuids, row.reserve)
	if err != nil {
		return "", err
	}
	var bytes float64
	err = errors.Join(s.offer(row.items), s.requirePresent(presentChecks), s.numbers("INFO", map[string]*float64{"Size": &bytes}))
	found, probeErr := s.probe(hits, probes)
	// Rounded down, so that 100% is every item.
	cells = fmt.Sprintf(" %g%% | %.2f | %.3g%% |", float64(1000*s.intact/row.items)/10, 8*bytes/float64(s.intact), 100*found.rate())
	return cells, errors.Join(err, probeErr, s.close())
}
