package wal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
)

// Gap is a stretch of the log that cannot be read.
type Gap struct{ From, To Position }

// Loss is what [Salvage] could not read.
type Loss struct {
	Gaps []Gap
	// EndIsMissing says that the log may have gone on beyond what is left of it.
	EndIsMissing bool
}

// Salvage reads what it can of a log that [Replay] refuses, and changes no file.
// It calls apply for each record from position from up to the first gap, and
// stranded for each that it finds beyond. suspect gets what seem to be the records
// within a gap, which may be anything; its error only ends that attempt.
func Salvage(opts Options, from Position, apply, stranded, suspect func(record []byte) error) (Loss, error) {
	s := salvager{end: from, apply: apply, stranded: stranded, suspect: suspect, loss: Loss{EndIsMissing: true}}
	numbers, err := listSegments(opts.FS, opts.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s.loss, err
	}
	for _, number := range numbers {
		header, headerErr := readSegmentHeader(opts.FS, opts.Dir, number)
		if _, damaged := errors.AsType[*DamageError](headerErr); headerErr != nil && !damaged {
			return s.loss, headerErr
		}
		info, err := opts.FS.Stat(header.path)
		if err != nil {
			return s.loss, err
		}
		data := make([]byte, info.Size())
		if err := readFile(opts.FS, header.path, data); err != nil {
			return s.loss, err
		}
		s.reach(header.start)
		if err := s.scan(data); err != nil {
			return s.loss, err
		}
		s.loss.EndIsMissing = s.loss.EndIsMissing || headerErr != nil
	}
	return s.loss, nil
}

// Start is the position at which the oldest segment begins.
func Start(opts Options) (Position, error) {
	numbers, err := listSegments(opts.FS, opts.Dir)
	if len(numbers) == 0 {
		return 0, errors.Join(ErrNoLog, err)
	}
	s, err := readSegmentHeader(opts.FS, opts.Dir, numbers[0])
	return s.start, err
}

type salvager struct {
	end                      Position // of what has been read or given up
	apply, stranded, suspect func([]byte) error
	loss                     Loss
}

// reach notes that the log once went as far as a position.
func (s *salvager) reach(position Position) {
	switch last := len(s.loss.Gaps) - 1; {
	case position <= s.end:
		return
	case last >= 0 && s.loss.Gaps[last].To == s.end:
		s.loss.Gaps[last].To = position
	default:
		s.loss.Gaps = append(s.loss.Gaps, Gap{s.end, position})
	}
	s.end, s.apply = position, s.stranded
}

// findSalt mends a damaged byte of a segment's salt, by the checksum of its first frame.
func findSalt(data []byte) uint32 {
	stored := le.Uint32(data[saltOffset:])
	for guess := range uint32(4 * 256) {
		salt := stored ^ (guess%256)<<(guess/256*8)
		if _, ok := decodeFrameHeader(data[segmentHeaderSize:], salt); ok {
			return salt
		}
	}
	return stored
}

// scan looks for frames at every offset.
func (s *salvager) scan(data []byte) error {
	if s.loss.EndIsMissing = len(data) < segmentHeaderSize; s.loss.EndIsMissing {
		return nil
	}
	salt := findSalt(data)
	for at, used, ok := segmentHeaderSize, usedLength(data), true; at < used; {
		expected := ok
		var h frameHeader
		h, ok = decodeFrameHeader(data[at:], salt)
		if s.loss.EndIsMissing = !ok || h.length == endOfSegment; !ok {
			if rest := data[min(at+frameHeaderSize, used):used]; expected {
				length, n := binary.Uvarint(rest) // With no header, only the first record has a known place.
				_ = applyRecords(rest[:min(uint64(max(n, 0))+length, uint64(len(rest)))], 0, 0, s.suspect)
			}
			at++
			continue
		}
		s.reach(h.start)
		if at += frameHeaderSize; h.length == endOfSegment {
			continue
		}
		end, payload := h.start+Position(h.length), data[at:][:min(h.length, uint64(len(data)-at))]
		if at += len(payload); uint64(len(payload)) < h.length || crc32.Checksum(payload, castagnoli) != h.payloadCRC {
			_ = applyRecords(payload, h.start, s.end, s.suspect)
			s.reach(end)
		} else if err := applyRecords(payload, h.start, s.end, s.apply); err != nil {
			return err
		}
		s.end = max(s.end, end)
	}
	return nil
}
