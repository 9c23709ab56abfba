package ffkf

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

// Why a sound page does not fit a load. The load can go on with the right one.
var (
	ErrOtherDump  = errors.New("page belongs to another dump than the one being loaded")
	ErrOutOfOrder = errors.New("page is out of order")
)

// sequence is the pages of one dump so far.
type sequence struct {
	count    int
	previous Page
	digest   xxh3.Hasher
}

func (p Page) checkFirst() error {
	if p.Index != 0 || p.last {
		return fmt.Errorf("%w: a load starts with the first page of a dump", ErrOutOfOrder)
	}
	return nil
}

func (s *sequence) checkNext(p Page) error {
	switch {
	case s.count == 0:
		return p.checkFirst()
	case p.Dump != s.previous.Dump:
		return ErrOtherDump
	case s.previous.last:
		return fmt.Errorf("%w: got page %d, but the dump has ended", ErrOutOfOrder, p.Index)
	case p.Index != s.count:
		return fmt.Errorf("%w: got page %d, but page %d is next", ErrOutOfOrder, p.Index, s.count)
	}
	return nil
}

func (s *sequence) repeats(p Page) bool {
	return p.Dump == s.previous.Dump && p.Index == s.previous.Index && p.checksum == s.previous.checksum
}

func (s *sequence) accept(p Page) {
	_, _ = s.digest.Write(p.payload) // A hash takes everything.
	p.payload, p.binary = nil, nil
	s.count, s.previous = s.count+1, p
}

func (s *sequence) checkWhole() error {
	if !s.previous.last || s.digest.Sum128().Bytes() != s.previous.digest {
		return damaged("it is incomplete, or does not match its digest")
	}
	return nil
}

// Verifier checks the pages of one dump as they pass. The zero value is ready.
type Verifier struct {
	pages sequence
	buf   []byte
}

// Add decodes the next page from its binary form, and with the last checks the
// whole dump. The result is valid until the next call, and while data is.
func (v *Verifier) Add(data []byte) (Page, error) {
	p, err := parsePage(data, v.buf)
	if err == nil {
		err = v.pages.checkNext(p)
	}
	if err != nil {
		return Page{}, err
	}
	if len(p.payload) > len(v.buf) {
		v.buf = make([]byte, len(p.payload))
	}
	if v.pages.accept(p); p.last {
		err = v.pages.checkWhole()
	}
	p.binary = data
	return p, err
}

// Source returns the pages of one dump in turn, verified. A page is valid until
// the next call, and there is none after the last.
type Source func() (Page, error)
