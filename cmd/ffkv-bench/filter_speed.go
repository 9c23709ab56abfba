package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ffkv/ffkv/protocol/resp"
)

// maxFalsePositives is far above what either server promises, and far below
// what a server that ignored the items would give.
const maxFalsePositives = 0.05

func (f filter) String() string { return f.name }

// prepare reserves the filter, and for lookups fills it to capacity.
func (f filter) prepare(s *server, w workload, capacity int) error {
	err := s.do(append([]string{f.prefix + "RESERVE", key}, f.reserve(0, capacity)...)...)
	if err != nil || !w.lookup {
		return err
	}
	return s.fill(workload{dataType: f, shape: bulk}, capacity)
}

func (f filter) command(w workload) []string {
	name := f.add
	switch many := w.shape.perCommand > 1; {
	case w.lookup && many:
		name = f.lookupMany
	case w.lookup:
		name = f.lookup
	case many:
		name = f.addMany
	}
	return append(name(key), slices.Repeat([]string{itemTemplate}, w.shape.perCommand)...)
}

func (f filter) newChecker(w workload) checker {
	var header resp.Writer
	if w.shape.perCommand > 1 {
		header.Array(w.shape.perCommand)
	}
	return &filterChecker{header: header.Buf, items: w.shape.items()}
}

// filterChecker counts the answers for items with even and odd numbers.
type filterChecker struct {
	header  []byte
	items   int // in a request
	yes, no [2]int
}

func (c *filterChecker) size(int) int { return len(c.header) + 4*c.items }

func (c *filterChecker) check(first int, replies []byte) error {
	answers, ok := bytes.CutPrefix(replies, c.header)
	no := binary.LittleEndian.Uint32(resp.Digits[0][:])
	var wrong uint32
	var yes [2]int
	for i := range c.items {
		// The two answers differ in one bit.
		difference := binary.LittleEndian.Uint32(answers[4*i:]) ^ no
		wrong |= difference &^ (1 << 8)
		yes[(first+i)&1] += int(difference >> 8)
	}
	if !ok || wrong != 0 {
		return fmt.Errorf("unexpected reply %.200q", replies)
	}
	for parity, n := range yes {
		sent := (c.items + (first+parity+1)%2) / 2
		c.yes[parity], c.no[parity] = c.yes[parity]+n, c.no[parity]+sent-n
	}
	return nil
}

func (f filter) judge(w workload, checkers []checker) error {
	var yes, no [2]int
	for _, c := range checkers {
		for parity := range 2 {
			yes[parity] += c.(*filterChecker).yes[parity]
			no[parity] += c.(*filterChecker).no[parity]
		}
	}
	switch notAdded, items := no[0]+no[1], no[0]+no[1]+yes[0]+yes[1]; {
	case w.lookup && no[0] > 0:
		return fmt.Errorf("%d items that were added are reported absent", no[0])
	case w.lookup && float64(yes[1]) > maxFalsePositives*float64(yes[1]+no[1]):
		return fmt.Errorf("%d of %d absent items are reported present", yes[1], yes[1]+no[1])
	case !w.lookup && notAdded > 0 && (f != bloom || float64(notAdded) > maxFalsePositives*float64(items)):
		return fmt.Errorf("%d of %d new items were not added", notAdded, items)
	}
	return nil
}
