package filters

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

// sample is a filter that has been through every kind of change, with the header that it began with
// and the changes since.
type sample struct {
	filter          Filter
	header, changes []byte
}

func samples(t testing.TB) (all []sample) {
	items, b := numbered("item", 300), new(Batch)
	record := func(f Filter, steps ...func()) {
		s := sample{filter: f, header: f.AppendHeader(nil)}
		for _, step := range steps {
			step()
			s.changes = append(s.changes, b.Changes()...)
		}
		all = append(all, s)
	}
	bp := BloomParams{ErrorRate: 0.01, Capacity: 100, Expansion: 2, Seed: new(uint64(42))}
	bloom, merged := newBloom(t, bp, NoLimit), newBloom(t, bp, NoLimit)
	record(bloom, func() { bloom.Add(b, items, NoLimit) })
	record(merged, func() {
		var u Union
		noError(t, errors.Join(u.Include(merged), u.Include(bloom), u.Check(), u.Store(b, merged, NoLimit)))
	})

	bp.Window = 2
	window := newBloom(t, bp, NoLimit)
	record(window, func() { window.Add(b, items, NoLimit) }, func() {
		b.Clock = func() Instant { return Instant{Wall: time.Second} }
		window.Add(b, items[:50], NoLimit)
	})

	cp := cuckooParams(100, 2, 2)
	cp.Seed = bp.Seed
	cuckoo := newCuckoo(t, cp, NoLimit)
	record(cuckoo,
		func() { cuckoo.Add(b, slices.Concat(items, slices.Repeat(items[:10], 20)), NoLimit) },
		func() { cuckoo.Delete(b, items[5:15]) })
	return all
}

// Stored filters depend on the hash and on where each bit goes. A change to
// them needs a new format version, once this one is released.
func TestLayoutIsPinned(t *testing.T) {
	want := []string{"ddc65ffb4744abf33c6b4dd3", "b6212ab4594d62f111b9ec89", "0469ed290ff33a6d3e74a75f", "634daed64f2c209ccdec7fc6"}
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
