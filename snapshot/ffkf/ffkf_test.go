package ffkf

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/ffkv/ffkv/filters"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func frozenBloom(t testing.TB, capacity int64, items int) *filters.View {
	t.Helper()
	f, err := filters.NewBloom(filters.BloomParams{ErrorRate: 0.01, Capacity: capacity, Expansion: 2, Seed: new(uint64(1))}, filters.NoLimit)
	noError(t, err)
	defer f.Release()
	var b filters.Batch
	for i := range items {
		f.Add(&b, [][]byte{fmt.Append(nil, i)}, filters.NoLimit)
	}
	view := filters.Freeze(f)
	t.Cleanup(view.Release)
	return view
}

func dump(t testing.TB, view *filters.View) (chunks [][]byte) {
	t.Helper()
	e := NewEncoder(view, 0xfedcba9876543210)
	for i := range e.Pages() {
		page, err := e.AppendPage(nil, i)
		noError(t, err)
		chunks = append(chunks, AppendChunk(nil, page))
	}
	return chunks
}

// load returns the digest of the filter that the chunks make.
func load(chunks [][]byte) (Digest, error) {
	var d *Decoder
	for _, chunk := range chunks {
		page, err := ParseChunk(chunk)
		if err == nil && d == nil {
			d, err = NewDecoder(page, filters.NoLimit)
		} else if err == nil {
			_, err = d.Add(page)
		}
		if err != nil {
			return Digest{}, err
		}
	}
	f, err := d.Finish()
	if err != nil {
		return Digest{}, err
	}
	defer f.Release()
	view := filters.Freeze(f)
	defer view.Release()
	return DigestOf(view), nil
}

func TestChunksArePrintableBoundedAndWhole(t *testing.T) {
	printable := regexp.MustCompile(`^FFKF1[A-Za-z0-9_-]+$`)
	for _, items := range []int{0, 1, 200_000, 300_000} {
		view := frozenBloom(t, 200_000, items)
		chunks := dump(t, view)
		for _, chunk := range chunks {
			if !printable.Match(chunk) || len(chunk) >= 128<<10 || items <= 1 && len(chunk) > 8<<10 {
				t.Fatalf("%d items: a chunk of %d bytes starts %.20q", items, len(chunk), chunk)
			}
		}
		got, err := load(chunks)
		if noError(t, err); got != DigestOf(view) {
			t.Errorf("%d items: the copy differs", items)
		}
	}
	if it := IteratorFor(^uint64(0), filters.MaxBytes/dataPerPage+1); it >= 1<<53 || it.Next() != filters.MaxBytes/dataPerPage+2 {
		t.Errorf("the largest iterator is %d", it)
	}
}

func TestEveryFlippedOrCutByteIsCaught(t *testing.T) {
	for _, chunk := range dump(t, frozenBloom(t, 100, 100)) {
		for i := range chunk {
			bad := [][]byte{chunk[:i]}
			for bit := range 8 {
				bad = append(bad, slices.Concat(chunk[:i], []byte{chunk[i] ^ 1<<bit}, chunk[i+1:]))
			}
			for _, text := range bad {
				if _, err := ParseChunk(text); err == nil {
					t.Fatalf("%q passed", text)
				}
			}
		}
	}
}

func TestDigestCatchesAPageWithAValidChecksum(t *testing.T) {
	chunks, other := dump(t, frozenBloom(t, 200_000, 1000)), dump(t, frozenBloom(t, 200_000, 2000))
	for name, mixed := range map[string][][]byte{
		"swapped": slices.Concat(chunks[:1], other[1:2], chunks[2:]),
		"missing": chunks[:len(chunks)-1],
	} {
		if _, err := load(mixed); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s page: got %v", name, err)
		}
	}
}

func TestVerifierCatchesAPageWithAValidChecksum(t *testing.T) {
	chunks, other := dump(t, frozenBloom(t, 200_000, 1000)), dump(t, frozenBloom(t, 200_000, 2000))
	var v Verifier
	var last error
	for _, chunk := range slices.Concat(chunks[:1], other[1:2], chunks[2:]) {
		noError(t, last)
		page, err := DecodeChunk(chunk)
		noError(t, err)
		_, last = v.Add(page)
	}
	if !errors.Is(last, ErrDamaged) {
		t.Errorf("got %v", last)
	}
}

func TestPagesCannotBeSkipped(t *testing.T) {
	if _, err := NewEncoder(frozenBloom(t, 1, 0), 1).AppendPage(nil, 1); !errors.Is(err, ErrSkipped) {
		t.Errorf("got %v", err)
	}
}

func TestTheSpecificationsExampleLoads(t *testing.T) {
	spec, err := os.ReadFile("../../docs/ffkf.md")
	noError(t, err)
	got, err := load(regexp.MustCompile(`FFKF1\S{20,}`).FindAll(spec, -1))
	if noError(t, err); got != DigestOf(frozenBloom(t, 10, 1)) || !bytes.Contains(spec, fmt.Appendf(nil, "%x", got)) {
		t.Errorf("the example has the digest %x", got)
	}
}

func TestOnlyASparseFilterIsCompressed(t *testing.T) {
	for items, want := range map[int]bool{0: true, 1000: true, 10_000: false, 100_000: false} {
		view := frozenBloom(t, 100_000, items)
		if compressed := len(slices.Concat(dump(t, view)...)) < int(view.Size()); compressed != want {
			t.Errorf("with %d items, compressed is %v", items, compressed)
		}
	}
}
