package filters

import (
	"errors"
	"slices"
	"testing"
)

func packed(f *Bloom) []byte {
	data := make([]byte, PackedSize(f))
	f.Pack(data)
	return data
}

func TestPackedFilterIsLikeItsTwinUntilAndAfterItIsUnpacked(t *testing.T) {
	held := HeldBytes()
	for _, expansion := range []int64{0, 2} {
		params := BloomParams{ErrorRate: 0.01, Capacity: 600, Expansion: expansion, Seed: new(uint64(7))}
		var p Packed
		blank, err := p.New(params, NoLimit)
		noError(t, err)
		data, twin, items := packed(blank), newBloom(t, params, NoLimit), numbered("item", 1000)
		blank.Release()
		var f *Bloom
		for ; f == nil && len(items) > 0; items = items[10:] {
			noError(t, CheckPacked(data))
			requireSame(t, new(Packed).Open(data), twin)
			if got, want := p.Open(data).Add(new(Batch), items[:10], NoLimit), twin.Add(new(Batch), items[:10], NoLimit); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
			f = p.Close()
		}
		if (f == nil) != (expansion == 0) || len(items) > 400 {
			t.Fatalf("with expansion %d it was unpacked to %v, with %d items left", expansion, f, len(items))
		}
		if f == nil {
			f = p.Open(data)
		} else {
			clear(data)
			p.Open(data)
		}
		if requireSame(t, f, twin); f.refused != twin.refused {
			t.Errorf("it counts %d of %d refusals", f.refused, twin.refused)
		}
		f.Release()
		twin.Release()
	}
	if HeldBytes() != held {
		t.Errorf("%d bytes are still held", int64(HeldBytes()-held))
	}
}

func TestOnlySmallPlainFiltersArePacked(t *testing.T) {
	var p Packed
	for _, params := range []BloomParams{{ErrorRate: 0.01, Capacity: 1000}, {ErrorRate: 0.01, Capacity: 10, Window: 10}} {
		f, err := p.New(params, NoLimit)
		noError(t, err)
		_, err = p.New(DefaultBloomParams(), NoLimit)
		noError(t, err)
		f.Add(new(Batch), numbered("item", 10), NoLimit)
		if requirePresent(t, f, numbered("item", 10)); PackedSize(f) != 0 || f.Info(new(Batch)).Capacity != uint64(params.Capacity) {
			t.Errorf("%+v has a packed form, or has changed", params)
		}
	}
}

func TestUnsoundPackedFormsAreRefused(t *testing.T) {
	sound := packed(newBloom(t, DefaultBloomParams(), NoLimit))
	with := func(at int, value byte) []byte { return slices.Replace(slices.Clone(sound), at, at+1, value) }
	for name, data := range map[string][]byte{
		"empty": nil, "no bits": sound[:packedHeaderSize], "part of a line": sound[:len(sound)-1],
		"too many lines": slices.Concat(sound, make([]byte, maxPackedLines*lineBytes)),
		"rate":           with(packedRate+7, 0xff), "expansion": with(packedExpansion+1, 0xff), "capacity": with(packedCapacity, 0),
		"count": with(packedCount, 101), "rounds": with(packedRounds, 0), "probes": with(packedProbes, maxProbes+1),
	} {
		if err := CheckPacked(data); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
