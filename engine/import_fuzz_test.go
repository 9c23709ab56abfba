package engine

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

func sourceOf(pages [][]byte) ffkf.Source {
	var verifier ffkf.Verifier
	return func() (p ffkf.Page, err error) {
		if len(pages) == 0 {
			return p, io.ErrUnexpectedEOF
		}
		p, err = verifier.Add(pages[0])
		pages = pages[1:]
		return p, err
	}
}

// mendDigest gives the stream of one key its value's digest, if the value can be read.
func mendDigest(t *testing.T, stream []byte) []byte {
	const tail = 8 + 1 // The digest, and the end of the keys.
	if len(stream) <= tail {
		return stream
	}
	pages := sourceOf(sealed(backupHeader, stream, len(stream)))
	first, err := pages()
	noError(t, err)
	r := backup.NewReader(first, pages)
	if k, found := r.Key(); found {
		loose := new(Engine).readValue(r, k, fuzzLimit, nil)
		if loose.o.release(); r.Err() == nil {
			return append(binary.LittleEndian.AppendUint64(slices.Clone(stream[:len(stream)-tail]), loose.digest), 0)
		}
	}
	return stream
}

// An import and Inspect agree on a backup, and what is imported works and is exported as it came.
// With a page size of 0, the header and the stream are two pages as they stand.
func FuzzImport(f *testing.F) {
	db := openWith(f, fuzzOptions())
	db.fillEachType()
	var streams [][]byte
	for _, name := range db.names() {
		if name.Name != "mapped" { // Mutating its zeros would take most of the time.
			streams = append(streams, db.streamOf(name.Name))
			pages := db.exportKey(name.Name)
			f.Add(pages[0], pages[1], uint8(0), uint8(Restore), false)
		}
	}
	hash, most := db.streamOf("hash"), binary.AppendUvarint(nil, math.MaxInt64)
	key := func(kind Kind, value ...[]byte) []byte {
		return slices.Concat([]byte{byte(kind), 0, 0, 1, 'k'}, slices.Concat(value...), make([]byte, 9))
	}
	for _, stream := range append(streams,
		slices.Concat(hash[:len(hash)-1], db.streamOf("string")), slices.Concat(hash[:len(hash)-1], hash),
		slices.Concat([]byte{byte(Hash), 255}, hash[2:]), slices.Concat(hash[:2], most, hash[3:]),
		slices.Concat(hash[:2], binary.AppendUvarint(nil, math.MaxUint64), hash[3:]), slices.Concat(hash[:3], most),
		key(255), key(String, most), key(String, binary.AppendUvarint(nil, 1<<30)), key(Hash, most), key(Set, []byte{0}),
		key(Bloom, appendBytes(nil, db.absurdHeader("bloom", bloomLines, 4096))),
		key(Bloom, appendBytes(nil, db.absurdHeader("bloom", bloomLines, 1<<24))),
		slices.Concat([]byte{byte(Cuckoo)}, db.streamOf("bloom")[1:]),
	) {
		f.Add(backupHeader, stream, uint8(7), uint8(len(stream)), true)
	}
	f.Add([]byte{3}, hash, uint8(1), uint8(Restore), false)
	f.Add([]byte{3, 255, 255, 255, 255, 255, 255, 255, 255}, hash, uint8(255), uint8(Restore), false)
	noError(f, db.Close())

	f.Fuzz(func(t *testing.T, header, stream []byte, pageSize, choice uint8, mend bool) {
		if mend {
			stream = mendDigest(t, stream)
		}
		pages, mode := [][]byte{header, stream}, ImportMode(choice)%(Restore+1)
		if pageSize > 0 {
			pages = sealed(header, stream, int(pageSize))
		}
		withFilled(t, func(*Engine) error { return nil }, func(db testDB) {
			var described []KeyInfo
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, inspectErr := Inspect(sourceOf(pages), func(k KeyInfo) { described = append(described, k) })
			// The bitmaps of a mapped array's pages go by its declared size.
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > uint64(32<<20+1000*len(stream)) {
				t.Fatalf("took %d bytes", after.TotalAlloc-before.TotalAlloc)
			}
			report, err := db.importPages(ImportOptions{Mode: mode}, pages)
			switch {
			case err == nil && (inspectErr != nil || report.Copied+report.Identical+report.Expired+len(report.Conflicts) != len(described)):
				t.Fatalf("imported %+v, but inspected %+v, %v", report, described, inspectErr)
			case err != nil && mode == Restore && (db.Len() > 0 || inspectErr == nil && !errors.Is(err, backup.ErrNotABackup)):
				t.Fatalf("the restore left %d keys: %v", db.Len(), err)
			}
			for _, k := range db.contents() {
				if !slices.ContainsFunc(described, func(d KeyInfo) bool { d.Bytes = k.Bytes; return d == k }) {
					t.Errorf("%+v is not among %+v", k, described)
				}
			}
			db.exercise()
		})
	})
}
