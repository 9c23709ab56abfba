package filters

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"
	"time"
)

const fuzzLimit = 256 << 10

// exercise puts a filter through every operation, and returns the changes and the items that it must hold.
func exercise(t *testing.T, f Filter) (changes []byte, held [][]byte) {
	b := Batch{Clock: func() Instant { return Instant{Wall: 2 * time.Second} }}
	note := func() { changes = append(changes, b.Changes()...) }
	items := slices.Concat(strangers[:100], strangers[:20])
	for i, outcome := range f.(growable).Add(&b, items, fuzzLimit) {
		if outcome != Refused {
			held = append(held, items[i])
		}
	}
	note()
	if cuckoo, ok := f.(*Cuckoo); ok {
		cuckoo.Delete(&b, held[:len(held)/2])
		held = held[len(held)/2:]
		note()
		compact(cuckoo, &b, fuzzLimit, note)
	}
	if s := f.Stats(&b, fuzzLimit); math.IsNaN(s.EstimatedRate + s.Fill) {
		t.Fatalf("got %+v", s)
	}
	return changes, held
}

// requireWorks takes a filter that has passed its check.
func requireWorks(t *testing.T, f Filter) {
	replica := rebuild(t, f)
	defer replica.Release()
	changes, held := exercise(t, f)
	requirePresent(t, f, held)
	noError(t, replica.Apply(new(Batch), changes))
	requireSame(t, replica, f)
	rebuild(t, f).Release()
}

func requireNoLeak(t *testing.T, before uint64) {
	if MappedBytes() != before {
		t.Errorf("%d bytes are still held", MappedBytes()-before)
	}
}

// recount makes a Cuckoo filter's header agree with its arrays, which mutation alone seldom does.
func recount(f *Cuckoo) {
	for _, t := range f.tables {
		t.filled, t.counters.total, t.overflow = 0, 0, overflow{cells: t.overflow.cells}
		for slot := range t.slotCount() {
			t.filled, t.counters.total = t.filled+nonZero(t.get(slot)), t.counters.total+t.counters.get(slot)
		}
		for e := range t.overflow.all {
			t.overflow.tally(e, 1)
		}
	}
}

func cuckooHeaderOf(buckets uint64, tables ...tableHeader) []byte {
	header := appendPart(nil, cuckooHeader{KindCuckoo, 1, 0.01, 4, buckets, 0, 2, 20, 2})
	for _, table := range tables {
		header = appendPart(header, table)
	}
	return header
}

func absurdHeaders() [][]byte {
	const most = math.MaxUint64
	bloom, layer := appendPart(nil, bloomHeader{KindBloom, 1, 0.01, 2, 0}), appendPart(nil, layerHeader{1, 0, 1, 1, 1})
	windowed := appendPart(nil, bloomHeader{KindBloom, 1, 0.01, 2, maxWindow})
	return [][]byte{
		appendPart(slices.Clip(bloom), layerHeader{most, most, most, 255, 255}),
		appendPart(slices.Clip(bloom), layerHeader{1, 0, MaxBytes / lineBytes, 1, 1}),
		slices.Concat(bloom, bytes.Repeat(layer, MaxSubFilters+1)),
		slices.Concat(appendPart(nil, bloomHeader{KindBloom, 1, math.NaN(), 2, 0}), layer),
		slices.Concat(windowed, appendPart(nil, windowHeader{most, 3, [2]uint16{1, 1}, [2]uint64{}}), layer, layer, layer),
		slices.Concat(windowed, appendPart(nil, windowHeader{0, 0, [2]uint16{1, 1}, [2]uint64{most, most}}), layer, layer, layer),
		cuckooHeaderOf(1<<63, tableHeader{Width: 12}),
		cuckooHeaderOf(2, tableHeader{Width: 12}, tableHeader{Shift: 255, Width: 255}),
		cuckooHeaderOf(2, tableHeader{Width: 12, Cells: 1 << 60, Entries: 1 << 59}),
		cuckooHeaderOf(2, tableHeader{Width: 12, Filled: 0xff000affffffffff}),
		cuckooHeaderOf(2, tableHeader{Width: 12, CounterBytes: 2, Counted: most}),
		cuckooHeaderOf(2, tableHeader{Width: 12, Cells: 4, Entries: 1, Copies: 1}),
		cuckooHeaderOf(2, tableHeader{Width: 12}, tableHeader{Width: maxWidth}),
	}
}

// What passes Check is a filter that works, and what passes CheckRepeats is one that answers.
func FuzzBuilder(f *testing.F) {
	for _, s := range samples(f) {
		header := s.filter.AppendHeader(nil)
		f.Add(header, contents(s.filter)[len(header):], false)
		f.Add(s.header, []byte{}, true)
	}
	for _, header := range absurdHeaders() {
		f.Add(header, []byte{}, false)
		f.Add(header, bytes.Repeat([]byte{1}, 100), false)
	}
	f.Fuzz(func(t *testing.T, header, data []byte, mend bool) {
		defer requireNoLeak(t, MappedBytes())
		builder, err := NewBuilder(header, fuzzLimit)
		if err != nil {
			return
		}
		defer builder.Abandon()
		filter := builder.Filter()
		if filter.Bytes() > fuzzLimit || !bytes.Equal(filter.AppendHeader(nil), header) {
			t.Fatalf("got %d bytes and the header %x", filter.Bytes(), filter.AppendHeader(nil))
		}
		noError(t, builder.Append(data[:min(uint64(len(data)), builder.Remaining())]))
		if cuckoo, ok := filter.(*Cuckoo); ok && mend {
			recount(cuckoo)
			if _, err := decodeHeader(cuckoo.AppendHeader(nil)); err != nil {
				return
			}
		}
		if builder.Check() == nil {
			requireWorks(t, filter)
		} else if CheckRepeats(filter) == nil {
			exercise(t, filter)
		}
	})
}

func change(op changeOp, subFilter int, fields ...uint64) []byte {
	var j journal
	j.single(op, subFilter, fields...)
	return j.Changes()
}

var errHuge = errors.New("the filter is too large to touch")

// applyWithinLimit goes run by run, since Apply maps an array of any size.
func applyWithinLimit(f Filter, changes []byte) error {
	var b Batch
	return eachRun(changes, func(op changeOp, subFilter int, body []byte) error {
		var j journal
		if op == 0 {
			return ErrMalformed // A journal cannot write it.
		}
		j.run(op, subFilter)
		j.changes = append(j.changes, body...)
		err := f.Apply(&b, j.Changes())
		if f.Bytes() > fuzzLimit || err != nil && !errors.Is(err, ErrMalformed) {
			return errHuge
		}
		return err
	})
}

// Changes leave a filter that can be stored and used, even when one is refused, as in a salvage.
func FuzzApply(f *testing.F) {
	const most = math.MaxUint64
	var overfullStash []uint64
	for i := range uint64(maxStashed + 1) {
		overfullStash = append(overfullStash, stashedFlag|(1+i), 1<<32)
	}
	all := samples(f)
	for i, s := range all {
		f.Add(uint8(i), false, s.changes)
		for op := range opCuckooCounters {
			f.Add(uint8(i), true, change(op+1, 0, most))
		}
	}
	cuckoo := uint8(len(all) - 1)
	f.Add(uint8(0), false, change(opBloomGrow, 1, 1, 1<<24, 1, 1))
	f.Add(uint8(0), false, change(opBloomGrow, 1, most, most, most, most))
	f.Add(uint8(0), false, change(opBloomLines, 0, most, 1, 2, 3, 4, 5, 6, 7, 8))
	f.Add(uint8(0), false, le.AppendUint64(nil, most))
	f.Add(cuckoo, false, change(opCuckooGrow, 1, most, most))
	f.Add(cuckoo, false, change(opCuckooResize, 0, 1<<26))
	f.Add(cuckoo, true, change(opCuckooOverflow, 0, most, most))
	f.Add(cuckoo, false, slices.Concat(change(opCuckooResize, 0, 64), change(opCuckooOverflow, 0, overfullStash...)))

	f.Fuzz(func(t *testing.T, sample uint8, full bool, changes []byte) {
		defer requireNoLeak(t, MappedBytes())
		s := all[int(sample)%len(all)]
		builder, err := NewBuilder(s.header, NoLimit)
		noError(t, err)
		defer builder.Abandon()
		filter := builder.Filter()
		if full {
			noError(t, filter.Apply(new(Batch), s.changes))
		}
		if errors.Is(applyWithinLimit(filter, changes), errHuge) {
			return
		}
		_, err = HeaderBytes(filter.AppendHeader(nil), NoLimit)
		if noError(t, errors.Join(err, CheckRepeats(filter))); builder.Check() == nil {
			requireWorks(t, filter)
		} else {
			exercise(t, filter)
		}
	})
}

// Recovery takes the count of filled slots on trust.
func TestStatsEndWhenTheCountOfSlotsIsWrong(t *testing.T) {
	var b Batch
	f := newCuckoo(t, cuckooParams(1000, 2, 2), NoLimit)
	f.Add(&b, strangers[:1], NoLimit)
	f.tables[0].filled = 0
	f.Delete(&b, strangers[:1])
	if stats := f.Stats(&b, 64<<20); stats.Bytes != f.Bytes() {
		t.Errorf("got %+v", stats)
	}
}
