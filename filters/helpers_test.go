package filters

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func numbered(prefix string, n int) [][]byte {
	items := make([][]byte, n)
	for i := range items {
		items[i] = fmt.Appendf(nil, "%s%d", prefix, i)
	}
	return items
}

func tally(outcomes []Outcome, want Outcome) (n int) {
	for _, outcome := range outcomes {
		if outcome == want {
			n++
		}
	}
	return n
}

func newBloom(t testing.TB, p BloomParams, limit uint64) *Bloom {
	t.Helper()
	p.Seed = cmp.Or(p.Seed, new(uint64(7)))
	f, err := NewBloom(p, limit)
	noError(t, err)
	t.Cleanup(f.Release)
	return f
}

func newCuckoo(t testing.TB, p CuckooParams, limit uint64) *Cuckoo {
	t.Helper()
	p.Seed = cmp.Or(p.Seed, new(uint64(7)))
	f, err := NewCuckoo(p, limit)
	noError(t, err)
	t.Cleanup(f.Release)
	return f
}

func cuckooParams(capacity, bucketSize, expansion int64) CuckooParams {
	p := DefaultCuckooParams()
	p.Capacity, p.BucketSize, p.Expansion = capacity, bucketSize, expansion
	return p
}

func viewBytes(v *View) []byte {
	return slices.Concat(v.Header(), v.Read(make([]byte, v.Size()), 0))
}

// contents is everything that a filter stores.
func contents(f Filter) []byte {
	v := Freeze(f)
	defer v.Release()
	return viewBytes(v)
}

// rebuild copies a filter as an import does.
func rebuild(t testing.TB, f Filter) Filter {
	t.Helper()
	header := f.AppendHeader(nil)
	b, err := NewBuilder(header, NoLimit)
	noError(t, err)
	noError(t, b.Append(contents(f)[len(header):]))
	noError(t, b.Check())
	return b.Filter()
}

func requireSame(t testing.TB, got, want Filter) {
	t.Helper()
	if !bytes.Equal(contents(got), contents(want)) {
		t.Fatalf("the filters differ")
	}
}

func requirePresent(t testing.TB, f Filter, items [][]byte) {
	t.Helper()
	if i := slices.Index(f.Exists(new(Batch), items), No); i >= 0 {
		t.Fatalf("false negative for %q", items[i])
	}
}

var strangers = numbered("stranger", 300_000)

// requireRate allows four standard deviations of sampling error.
func requireRate(t testing.TB, f Filter, ceiling float64) {
	t.Helper()
	hits := float64(tally(f.Exists(new(Batch), strangers), Yes))
	if expected := ceiling * float64(len(strangers)); hits > expected+4*math.Sqrt(expected)+1 {
		t.Errorf("false positive rate %g, over the ceiling %g", hits/float64(len(strangers)), ceiling)
	}
}
