package ffkf

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/filters"
)

func mendChecksum(page []byte) {
	if end := len(page) - checksumSize; end >= 0 {
		le.PutUint32(page[end:], crc32.Checksum(page[:end], castagnoli))
	}
}

func binaryPages(t testing.TB, view *filters.View) (pages [][]byte) {
	for _, chunk := range dump(t, view) {
		page, err := DecodeChunk(chunk)
		noError(t, err)
		pages = append(pages, page)
	}
	return pages
}

// rawPage has a valid checksum, whatever its fields.
func rawPage(index uint32, flags byte, payload []byte) []byte {
	page := slices.Concat(le.AppendUint32(make([]byte, 8), index), []byte{flags}, payload, make([]byte, checksumSize))
	mendChecksum(page)
	return page
}

// A page is bounded, and is the same once it has been encoded again.
func FuzzChunk(f *testing.F) {
	for _, chunk := range slices.Concat(dump(f, frozenBloom(f, 10, 1)), dump(f, frozenBloom(f, 50, 50))) {
		f.Add(chunk, false)
	}
	for _, page := range append(binaryPages(f, frozenBloom(f, 1000, 3)),
		rawPage(math.MaxUint32, 0, nil), rawPage(1<<indexBits-2, 0, nil), rawPage(1, 0xff, nil), rawPage(1, flagLast, []byte{1}),
		rawPage(1, flagCompressed, binary.AppendUvarint(nil, MaxChunkSize)),
		rawPage(1, flagCompressed, binary.AppendUvarint(nil, math.MaxUint32)),
		rawPage(1, flagCompressed, binary.AppendUvarint(nil, math.MaxUint64)),
	) {
		f.Add(page, true)
	}
	f.Fuzz(func(t *testing.T, chunk []byte, isPage bool) {
		if isPage {
			page := slices.Clone(chunk)
			mendChecksum(page)
			chunk = AppendChunk(nil, page)
		}
		p, err := ParseChunk(chunk)
		if err != nil {
			return
		}
		if it := IteratorFor(p.Dump, p.Index); len(p.payload) > MaxChunkSize || it >= 1<<53 || it.Next() != p.Index+1 {
			t.Fatalf("page %d has %d bytes and the iterator %d", p.Index, len(p.payload), it)
		}
		again, err := parsePage(p.append(nil), nil)
		if noError(t, err); again.Dump != p.Dump || again.Index != p.Index || again.last != p.last ||
			again.digest != p.digest || !bytes.Equal(again.payload, p.payload) {
			t.Errorf("%+v became %+v", p, again)
		}
	})
}

func fileOf(pages ...[]byte) []byte {
	file := append([]byte(fileMagic), version)
	for _, page := range pages {
		file = append(le.AppendUint32(file, uint32(len(page))), page...)
	}
	return file
}

// mendFile repairs the checksums and the digest of the pages that it can follow.
func mendFile(file []byte) {
	var digest xxh3.Hasher
	for rest := file[min(len(file), len(fileOf())):]; len(rest) >= 4 && uint64(le.Uint32(rest)) <= uint64(len(rest)-4); {
		page := rest[4:][:le.Uint32(rest)]
		mendChecksum(page)
		p, _ := parsePage(page, nil) // One that fails has no payload.
		if _, _ = digest.Write(p.payload); p.last {
			sum := digest.Sum128().Bytes()
			copy(page[len(page)-checksumSize-len(sum):], sum[:])
			mendChecksum(page)
		}
		rest = rest[4+len(page):]
	}
}

// A file that reads is written back byte for byte, and a filter that it holds has its digest.
func FuzzFile(f *testing.F) {
	small := binaryPages(f, frozenBloom(f, 50, 50))
	var stream [][]byte
	w := NewStreamWriter([]byte("header"), func(page []byte) error { stream = append(stream, slices.Clone(page)); return nil })
	w.Write([]byte("contents"))
	noError(f, w.Close())
	huge := slices.Clone(frozenBloom(f, 1, 0).Header())
	le.PutUint64(huge[len(huge)-10:], 1<<24) // Its lines.
	last := rawPage(1, flagLast, make([]byte, 80))
	for _, file := range [][]byte{
		fileOf(small...), fileOf(stream...), fileOf(binaryPages(f, frozenBloom(f, 200_000, 3))...),
		fileOf(small[0], small[0]), fileOf(small[0], small[1], small[1]), fileOf(small[1]),
		le.AppendUint32(fileOf(), math.MaxUint32), le.AppendUint32(fileOf(small[0]), MaxChunkSize),
		fileOf(rawPage(0, 0, huge), last), fileOf(rawPage(0, 0, nil), last), fileOf(rawPage(0, 0, huge), rawPage(math.MaxUint32, 0, nil)),
	} {
		f.Add(file, false)
		f.Add(file, true)
	}
	f.Fuzz(func(t *testing.T, file []byte, mend bool) {
		if file = slices.Clone(file); mend {
			mendFile(file)
		}
		var copied bytes.Buffer
		copyErr := WriteFile(&copied, ReadFile(bytes.NewReader(file)))
		if copyErr == nil && !bytes.Equal(copied.Bytes(), file) {
			t.Errorf("the copy is %x", copied.Bytes())
		}

		before, pages := filters.MappedBytes(), ReadFile(bytes.NewReader(file))
		first, err := pages()
		if err != nil {
			return
		}
		if filter, err := ReadFilter(first, pages); err == nil {
			view, end := filters.Freeze(filter), len(file)-checksumSize
			if noError(t, copyErr); DigestOf(view) != Digest(file[end-len(Digest{}):end]) {
				t.Error("the filter is not the one that was dumped")
			}
			view.Release()
			filter.Release()
		}
		if filters.MappedBytes() != before {
			t.Errorf("%d bytes are still held", filters.MappedBytes()-before)
		}
	})
}

func TestNoPageFollowsTheLast(t *testing.T) {
	var v Verifier
	pages := binaryPages(t, frozenBloom(t, 10, 1))
	for _, page := range pages {
		_, err := v.Add(page)
		noError(t, err)
	}
	if _, err := v.Add(Page{Dump: le.Uint64(pages[0]), Index: len(pages)}.append(nil)); err == nil {
		t.Error("it passed")
	}
}
