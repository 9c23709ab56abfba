package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var (
	// ErrNoLog means that a directory holds no segment.
	ErrNoLog = errors.New("the log is missing")
	// ErrGap means that no run of segments reaches back to the position that was asked for.
	ErrGap = errors.New("the log does not continue from the checkpoint")
)

// DamageError reports that synced data is damaged or missing.
type DamageError struct {
	Path    string
	Offset  int64
	Problem string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s: %s at offset %d; nothing was changed, see docs/recovery.md", e.Path, e.Problem, e.Offset)
}

// Create starts an empty log in an existing directory.
func Create(opts Options) (*Recovered, error) {
	s, err := createSegment(opts, draftName, 1, 0, opts.segmentSize(0))
	if err == nil {
		err = SyncDir(opts.FS, opts.Dir)
	}
	return &Recovered{opts: opts, segments: []scannedSegment{{segment: s, offset: segmentHeaderSize, unvouched: segmentHeaderSize}}}, err
}

// Recovered is a log that has been read and not yet changed.
type Recovered struct {
	// End is the position after the last record.
	End Position
	// TornBytes is the length of an unsynced tail that Open will drop.
	TornBytes int64

	opts     Options
	segments []scannedSegment
}

// scannedSegment is a segment and what reading it showed.
type scannedSegment struct {
	segment
	offset   int64 // after the last whole frame of records
	end      Position
	finished bool
	synced   Position // the most that any frame vouches for
	// unvouched is the offset from which frames may not have been synced.
	unvouched int64
}

// Replay calls apply for each record from position from on, and changes no
// file. A record is valid only during its call.
func Replay(opts Options, from Position, apply func(record []byte) error) (*Recovered, error) {
	segments, err := segmentsFrom(opts.FS, opts.Dir, from)
	if err != nil {
		return nil, err
	}
	r := &Recovered{opts: opts}
	var data []byte
	for i, s := range segments {
		data = slices.Grow(data[:0], int(s.size))[:s.size]
		if err := readFile(opts.FS, s.path, data); err != nil {
			return nil, err
		}
		scanned, err := scan(s, data, from, apply)
		if err != nil {
			return nil, err
		}
		r.segments, r.End = append(r.segments, scanned), scanned.end
		switch {
		case i+1 < len(segments):
			if segments[i+1].start != r.End {
				return nil, s.damage(scanned.offset, "checksum mismatch")
			}
		case scanned.finished:
			return nil, missingSegment(opts.FS, opts.Dir, s.number+1)
		case r.End < from || vouchedFor(data[scanned.offset:], s.salt, r.End):
			return nil, s.damage(scanned.offset, "checksum mismatch")
		default:
			r.TornBytes = int64(usedLength(data[scanned.offset:]))
		}
	}
	return r, nil
}

func missingSegment(fs vfs.FS, dir string, number uint64) error {
	return &DamageError{Path: segmentPath(fs, dir, number), Problem: "segment is missing"}
}

// segmentsFrom returns the unbroken run of segments from the one that holds
// from to the newest. Older ones are left over from a checkpoint.
func segmentsFrom(fs vfs.FS, dir string, from Position) ([]segment, error) {
	numbers, err := listSegments(fs, dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if len(numbers) == 0 {
		return nil, fmt.Errorf("%s: %w; nothing was changed, see docs/recovery.md", dir, ErrNoLog)
	}
	var segments []segment
	for number := slices.Max(numbers); ; number-- {
		if !slices.Contains(numbers, number) {
			return nil, fmt.Errorf("%w at position %d: %w", ErrGap, from, missingSegment(fs, dir, number))
		}
		s, err := readSegmentHeader(fs, dir, number)
		if err != nil {
			return nil, err
		}
		if segments = slices.Insert(segments, 0, s); s.start <= from {
			return segments, nil
		}
	}
}

// scan applies a segment's records up to its first frame that is not whole.
func scan(s segment, data []byte, from Position, apply func([]byte) error) (scannedSegment, error) {
	at := scannedSegment{segment: s, offset: segmentHeaderSize, end: s.start, synced: s.start, unvouched: segmentHeaderSize}
	for {
		h, ok := decodeFrameHeader(data[at.offset:], s.salt)
		if !ok || h.start != at.end {
			return at, nil
		}
		rest := data[at.offset+frameHeaderSize:]
		if at.finished = h.length == endOfSegment; h.length > uint64(len(rest)) ||
			crc32.Checksum(rest[:h.length], castagnoli) != h.payloadCRC {
			return at, nil
		}
		if uint64(len(rest))-h.length < frameHeaderSize {
			return at, s.damage(at.offset, "frame leaves no room to end its segment")
		}
		if err := applyRecords(rest[:h.length], h.start, from, apply); err != nil {
			return at, s.damage(at.offset, err.Error())
		}
		at.offset += frameHeaderSize + int64(h.length)
		at.end, at.synced = at.end+Position(h.length), h.synced
		for at.unvouched < at.offset {
			earlier, _ := decodeFrameHeader(data[at.unvouched:], s.salt) // It has been checked.
			if earlier.start >= at.synced {
				break
			}
			at.unvouched += frameHeaderSize + int64(earlier.length)
		}
	}
}

func applyRecords(payload []byte, at, from Position, apply func([]byte) error) error {
	for len(payload) > 0 {
		length, n := binary.Uvarint(payload)
		if n <= 0 || length > uint64(len(payload)-n) {
			return errors.New("record overruns its frame")
		}
		size := n + int(length)
		if at >= from {
			if err := apply(payload[n:size]); err != nil {
				return err
			}
		}
		at, payload = at+Position(size), payload[size:]
	}
	return nil
}

// vouchedFor reports whether some frame in tail was written after the log had
// been synced past end. If so, what is broken at end is no torn write.
func vouchedFor(tail []byte, salt uint32, end Position) bool {
	for i := range usedLength(tail) {
		if len(tail)-i < frameHeaderSize {
			break
		}
		// Most offsets fail this test, which is cheaper than a checksum.
		if synced := Position(le.Uint64(tail[i+24:])); synced > end && synced-end <= Position(len(tail)) {
			if _, ok := decodeFrameHeader(tail[i:], salt); ok {
				return true
			}
		}
	}
	return false
}

// Open makes what was replayed durable, erases a torn tail so that its frames
// can never come back, and returns the log ready for appends.
func (r *Recovered) Open() (*Log, error) {
	fs, last := r.opts.FS, r.segments[len(r.segments)-1]
	// The newest segment's name may not have been synced before a kill.
	if err := SyncDir(fs, r.opts.Dir); err != nil {
		return nil, err
	}
	for _, s := range r.segments[:len(r.segments)-1] {
		w, err := openSegmentWriter(fs, s.segment, s.offset)
		if err != nil {
			return nil, err
		}
		if err := w.finish(s.end); err != nil {
			return nil, err
		}
	}
	w, err := openSegmentWriter(fs, last.segment, last.offset)
	if err != nil {
		return nil, err
	}
	if w.sparse = allocate(w.file, w.size) != nil; !w.sparse {
		err = errors.Join(w.rewrite(last.unvouched), w.erase(last.offset+r.TornBytes))
	}
	if err == nil {
		err = w.file.SyncData()
	}
	if err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	l := startLog(r.opts, w, r.End, last.synced)
	if l.Sync() != nil {
		return nil, l.Close() // It reports the failure.
	}
	return l, nil
}
