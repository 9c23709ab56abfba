package filters

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"testing"
)

// sample is a grown filter of each kind, with the header that it began with
// and the changes since.
type sample struct {
	filter          Filter
	header, changes []byte
}

func samples(t testing.TB) []sample {
	items, b := numbered("item", 300), new(Batch)
	bloom := newBloom(t, BloomParams{ErrorRate: 0.01, Capacity: 100, Expansion: 2, Seed: new(uint64(42))}, NoLimit)
	p := cuckooParams(100, 2, 2)
	p.Seed = new(uint64(42))
	cuckoo := newCuckoo(t, p, NoLimit)
	all := []sample{{filter: bloom, header: bloom.AppendHeader(nil)}, {filter: cuckoo, header: cuckoo.AppendHeader(nil)}}
	bloom.Add(b, items, NoLimit)
	all[0].changes = slices.Clone(b.Changes())
	cuckoo.Add(b, slices.Concat(items, items[:10]), NoLimit)
	all[1].changes = slices.Clone(b.Changes())
	return all
}

// Stored filters depend on the hash and on where each bit goes. A change here
// is a new format version.
func TestLayoutIsPinned(t *testing.T) {
	want := []string{"a52f518b2f835596dbc4242b", "eb03ad23ba2e85590ba90d7f"}
	for i, s := range samples(t) {
		if got := fmt.Sprintf("%.12x", sha256.Sum256(slices.Concat(contents(s.filter), s.changes))); got != want[i] {
			t.Errorf("%v: got %s, want %s", s.filter.Kind(), got, want[i])
		}
	}
}

func TestOversizedHeaderIsRefused(t *testing.T) {
	for _, s := range samples(t) {
		_, err := NewBuilder(s.filter.AppendHeader(nil), s.filter.Bytes()-1)
		if tooBig := new(SizeError); !errors.As(err, &tooBig) {
			t.Errorf("%v: got %v", s.filter.Kind(), err)
		}
	}
}

// Whatever a Builder accepts must be a filter that works.
func FuzzBuilder(f *testing.F) {
	for _, s := range samples(f) {
		header := s.filter.AppendHeader(nil)
		f.Add(header, contents(s.filter)[len(header):])
	}
	f.Fuzz(func(t *testing.T, header, data []byte) {
		builder, err := NewBuilder(header, 1<<20)
		if err != nil {
			return
		}
		defer builder.Abandon()
		if builder.Append(data) != nil || builder.Check() != nil {
			return
		}
		var b Batch
		var added []Outcome
		switch filter := builder.Filter().(type) {
		case *Bloom:
			added = slices.Clone(filter.Add(&b, strangers[:200], 1<<20))
		case *Cuckoo:
			added = slices.Clone(filter.Add(&b, strangers[:200], 1<<20))
			compact(filter, &b, 1<<20, func() {})
		}
		for i, present := range builder.Filter().Exists(&b, strangers[:200]) {
			if added[i] != Refused && present != Yes {
				t.Fatalf("false negative for %s", strangers[i])
			}
		}
	})
}

func TestTruncatedChangesAreRefused(t *testing.T) {
	for _, s := range samples(t) {
		builder, err := NewBuilder(s.header, NoLimit)
		noError(t, err)
		if err := builder.Filter().Apply(new(Batch), s.changes[:len(s.changes)-1]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%v: got %v", s.filter.Kind(), err)
		}
		builder.Abandon()
	}
}
