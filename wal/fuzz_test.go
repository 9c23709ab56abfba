package wal

import (
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// mendChecksums repairs those of a segment's header, and of the frames that it can follow.
func mendChecksums(data []byte) {
	if len(data) < segmentHeaderSize {
		return
	}
	le.PutUint32(data[saltOffset+4:], crc32.Checksum(data[:saltOffset+4], castagnoli))
	salt, used := le.Uint32(data[saltOffset:]), usedLength(data)
	for at := segmentHeaderSize; at < used && at+frameHeaderSize <= len(data); {
		h := frameHeader{length: le.Uint64(data[at+8:]), start: Position(le.Uint64(data[at+16:])), synced: Position(le.Uint64(data[at+24:]))}
		var payload []byte
		if rest := data[at+frameHeaderSize:]; h.length <= uint64(len(rest)) {
			payload = rest[:h.length]
		}
		h.payloadCRC = crc32.Checksum(payload, castagnoli)
		h.put(data[at:], salt)
		at += frameHeaderSize + len(payload)
	}
}

func smallSegments(fs vfs.FS) Options { return Options{FS: fs, Dir: "/", SegmentSize: minSegmentSize} }

// twoSegments is a sealed log.
func twoSegments(f *testing.F) (segments [2][]byte) {
	opts := smallSegments(vfs.NewMem())
	r, err := Create(opts)
	noError(f, err)
	l, err := r.Open()
	noError(f, err)
	l.Append([]byte("first"))
	noError(f, errors.Join(l.Wait(l.Append(nil)), l.Wait(l.Append([]byte("third"))), l.Rotate(), l.Wait(l.Append([]byte("last"))), l.Close()))
	for i := range segments {
		segments[i] = make([]byte, minSegmentSize)
		noError(f, readFile(opts.FS, segmentPath(opts.FS, "/", uint64(i+1)), segments[i]))
	}
	return segments
}

// salvage checks what a caller relies on, and returns the records that may be applied.
func salvage(t *testing.T, opts Options, from Position) (applied []string, loss Loss, err error) {
	stranded := false
	loss, err = Salvage(opts, from, func(record []byte) error {
		if applied = append(applied, string(record)); stranded {
			t.Error("a record was applied after a gap")
		}
		return nil
	}, func([]byte) error { stranded = true; return nil }, func([]byte) error { return nil })
	for _, gap := range loss.Gaps {
		if gap.From < from || gap.To <= gap.From {
			t.Errorf("got the gaps %v", loss.Gaps)
		}
		from = gap.To
	}
	return applied, loss, err
}

// A log that Replay accepts can be appended to, and Salvage never makes less of it.
func FuzzSegments(f *testing.F) {
	const start, size, frame = 8, 16, segmentHeaderSize
	sound := twoSegments(f)
	second := le.Uint64(sound[1][start:])
	f.Add(sound[0], sound[1], uint64(0), false)
	f.Add(sound[1], []byte{}, second, false)
	f.Add(sound[0], sound[1], uint64(math.MaxInt64), false)
	full := slices.Clone(sound[1][:frame+frameHeaderSize+1+len("last")])
	le.PutUint64(full[size:], uint64(len(full)))
	f.Add(full, []byte{}, second, true)
	// The version, the header's numbers, the first frame's numbers, and its first record's length.
	for _, offset := range []int{4, start, size, frame + 8, frame + 16, frame + 24, frame + frameHeaderSize} {
		for _, absurd := range []uint64{0, 1 << 40, 1 << 63, math.MaxUint64 - 1, math.MaxUint64} {
			first, last := slices.Clone(sound[0]), slices.Clone(sound[1])
			le.PutUint64(first[offset:], absurd)
			le.PutUint64(last[offset:], absurd)
			f.Add(first, sound[1], uint64(0), true)
			f.Add(last, []byte{}, second, true)
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte, position uint64, mend bool) {
		opts, from := smallSegments(vfs.NewMem()), Position(position&math.MaxInt64) // A checkpoint names no greater one.
		for i, data := range [][]byte{first, second}[:1+min(len(second), 1)] {
			if data = slices.Clone(data); mend {
				mendChecksums(data)
			}
			file, err := opts.FS.Create(segmentPath(opts.FS, "/", uint64(i+1)), writeCategory)
			noError(t, err)
			_, err = file.Write(data)
			noError(t, errors.Join(err, file.Close()))
		}
		salvaged, _, salvageErr := salvage(t, opts, from)
		records, r, err := replay(opts, from)
		if err != nil {
			return
		}
		// Another segment may hold frames that only Salvage looks at.
		if len(second) == 0 && salvageErr == nil && !slices.Equal(salvaged[:min(len(salvaged), len(records))], records) {
			t.Errorf("replayed %q, but salvaged %q", records, salvaged)
		}
		l, err := r.Open()
		noError(t, err)
		commit(t, l, "appended")
		noError(t, l.Close())
		requireRecords(t, opts.FS, from, append(records, "appended"))
	})
}

func TestSalvageReportsAFrameWhoseEndWrapsAround(t *testing.T) {
	fs := newFS(t)
	l, _ := open(t, options(fs))
	commit(t, l, "first", "second")
	broken := edited(t, fs, "/000001.log", func(data []byte) []byte {
		const start = Position(1 + len("first"))
		frameHeader{length: math.MaxUint64 - 1, start: start}.put(data[segmentHeaderSize+frameHeaderSize+start:], l.segment.salt)
		return data
	})
	if _, loss, err := salvage(t, options(broken), 0); err != nil || len(loss.Gaps) == 0 && !loss.EndIsMissing {
		t.Errorf("got %+v, %v", loss, err)
	}
}
