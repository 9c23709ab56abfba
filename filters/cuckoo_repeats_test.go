package filters

import (
	"errors"
	"slices"
	"testing"
)

func TestCuckooRepeatsAreCounted(t *testing.T) {
	f, b := newCuckoo(t, DefaultCuckooParams(), NoLimit), new(Batch)
	repeats := slices.Repeat([][]byte{[]byte("x")}, 100_000)
	f.Add(b, repeats, NoLimit)
	if got := f.Count(b, repeats[:1])[0]; got != 100_000 || len(f.tables) != 1 || f.tables[0].filled != 1 {
		t.Fatalf("count %d in %+v", got, f.Info())
	}
	if n := tally(f.Delete(b, repeats), Yes); n != 100_000 || f.Exists(b, repeats[:1])[0] != No {
		t.Errorf("%d deletes left %+v", n, f.Info())
	}
}

func TestCuckooRepeatsAtTheSizeLimitBlockNoOtherItem(t *testing.T) {
	const limit = 100_000
	f, b := largestCuckoo(t, 0.002, 2, limit), new(Batch)
	repeated, others := strangers[:f.capacity/2], strangers[f.capacity/2:f.capacity]
	if f.Add(b, slices.Repeat(repeated, 4), limit); !errors.As(b.Refusal(), new(*SizeError)) || f.Bytes() > limit {
		t.Fatalf("%v, with %+v", b.Refusal(), f.Info())
	}
	// An item that is a false positive is a repeat to the filter.
	if refused := tally(f.AddIfAbsent(b, others, limit), Refused); refused > 0 || len(f.tables) > 1 {
		t.Errorf("%d new items were refused, with %+v", refused, f.Info())
	}
	requirePresent(t, f, strangers[:f.capacity])
}

func TestCuckooCapacityFitsWhenEveryItemIsRepeated(t *testing.T) {
	const capacity = 60_000
	for _, copies := range []int{2, 8} {
		f, b := newCuckoo(t, cuckooParams(capacity, 2, 0), NoLimit), new(Batch)
		empty, items := f.Bytes(), strangers[:capacity]
		limit := empty * 8 / 5
		// The second half moves fingerprints that have counters.
		for half := range slices.Chunk(items, capacity/2) {
			if f.Add(b, slices.Repeat(half, copies), limit); b.Refusal() != nil {
				t.Fatalf("%v, with %+v", b.Refusal(), f.Info())
			}
		}
		if counts := f.Count(b, items); slices.Min(counts) != uint64(copies) {
			t.Errorf("%d copies of each, but one counts %d", copies, slices.Min(counts))
		}
		f.Delete(b, slices.Repeat(items[100:], copies))
		replica := rebuild(t, f)
		compact(f, b, limit, func() { noError(t, replica.Apply(new(Batch), b.Changes())) })
		requireSame(t, replica, f)
		if replica.Release(); slices.Min(f.Count(b, items[:100])) != uint64(copies) || f.Bytes() > empty+4096 {
			t.Errorf("with 100 items left: %+v", f.Info())
		}
		f.Delete(b, slices.Repeat(items[:100], copies))
		if compact(f, b, limit, func() {}); f.Info().Items > 0 || f.Bytes() != empty {
			t.Errorf("after deleting all: %+v", f.Info())
		}
	}
}

func TestCuckooWithoutExpansionStaysBounded(t *testing.T) {
	f, b := newCuckoo(t, cuckooParams(1000, 2, 0), NoLimit), new(Batch)
	empty := f.Bytes()
	for range 40 {
		f.Add(b, strangers[:5000], NoLimit)
	}
	if most := empty + 44*f.newest().slotCount(); len(f.tables) > 1 || f.Bytes() > most {
		t.Errorf("over %d bytes: %+v", most, f.Info())
	}
}
