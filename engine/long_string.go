package engine

import (
	"encoding/binary"
	"slices"

	"github.com/ffkv/ffkv/snapshot/store"
)

// stringPageSize is the unit in which a long string is stored.
const stringPageSize = 32 << 10

// longString is the body of a string. It only grows, so its bytes never change.
type longString struct {
	bodyIdentity
	// data is the string from a page on, or nothing from its end on. Only the store has the bytes before that.
	from  int
	data  []byte
	saved int // how much of it is stored
}

func pagePart(offset int) []byte {
	return binary.BigEndian.AppendUint32(nil, uint32(offset/stringPageSize))
}

func (s *longString) bytes() uint64    { return uint64(s.from + cap(s.data)) }
func (s *longString) resident() uint64 { return uint64(cap(s.data)) }
func (s *longString) length() uint64   { return uint64(s.from + len(s.data)) }
func (s *longString) freeze() delta    { return stringDelta{s, s.from, s.data} }
func (s *longString) release()         {}

// read returns the string from the start of a page on, which is not past s.from.
func (s *longString) read(start int, in shelf) []byte {
	id, end, rest := s.id, s.from, s.data
	if start == end {
		return slices.Clip(rest)
	}
	in.borrow(end - start + len(rest))
	text := make([]byte, 0, end-start+len(rest))
	in.read(func(r *store.Reader) error {
		err := r.Parts(in.Space, id, pagePart(start), func(_, page []byte) bool {
			text = append(text, page...)
			return start+len(text) < end
		})
		if err == nil && start+len(text) != end {
			return store.ErrMalformed
		}
		return err
	})
	return append(text, rest...)
}

func (s *longString) settle(uint64) body {
	if from := s.saved - s.saved%stringPageSize; from > s.from {
		s.from, s.data = from, slices.Clone(s.data[from-s.from:])
	}
	return s
}

func (s *longString) image(in shelf) valueImage {
	if s.from == 0 {
		return stringImage(s.data)
	}
	return &storedStringImage{of: longString{bodyIdentity: s.bodyIdentity, from: s.from, data: s.data}, in: in}
}

func (s *longString) clone(_ *Engine, in shelf) (body, error) {
	return &longString{data: s.read(0, in)}, nil
}

func (s *longString) loader() func(part, value []byte) error {
	return func(part, value []byte) error {
		if len(part) != 4 || int(binary.BigEndian.Uint32(part))*stringPageSize != len(s.data) {
			return store.ErrMalformed
		}
		s.data = append(s.data, value...)
		s.saved = len(s.data)
		return nil
	}
}

type stringDelta struct {
	of   *longString
	from int
	data []byte
}

func (d stringDelta) write(out *store.Checkpoint, to store.Body) (err error) {
	for at, end := d.of.saved, d.from+len(d.data); at < end && err == nil; {
		start := at - at%stringPageSize
		at = min(end, start+stringPageSize)
		err = out.PutPart(to, pagePart(start), d.data[start-d.from:at-d.from])
	}
	return err
}

func (d stringDelta) finish(stored bool) {
	if stored {
		d.of.saved = d.from + len(d.data)
	}
}
