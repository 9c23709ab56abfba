package ffkf

import (
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/filters"
)

// dataPerPage keeps a chunk under 128 KiB, the most that Linux lets a shell
// script pass as one argument.
const dataPerPage = 92 << 10

// ErrSkipped is the error of asking for a page before those ahead of it.
var ErrSkipped = errors.New("pages must be asked for in order")

// Encoder cuts a view into pages. Each can be asked for any number of times,
// once all before it have been.
type Encoder struct {
	view   *filters.View
	dump   uint64
	hashed int // pages that the digest covers
	digest xxh3.Hasher
	buf    []byte
}

// NewEncoder starts a dump, which the caller names. The view stays the caller's.
func NewEncoder(view *filters.View, dump uint64) *Encoder {
	return &Encoder{view: view, dump: dump, buf: make([]byte, min(view.Size(), dataPerPage))}
}

// Pages is at least 2: the header has a page to itself, so that a first page
// is never also a last.
func (e *Encoder) Pages() int { return 1 + int((e.view.Size()+dataPerPage-1)/dataPerPage) }

// AppendPage appends page index, which is below Pages, in binary form.
func (e *Encoder) AppendPage(dst []byte, index int) ([]byte, error) {
	if index > e.hashed {
		return dst, ErrSkipped
	}
	page := Page{Dump: e.dump, Index: index, last: index == e.Pages()-1, payload: e.payload(index)}
	if page.last {
		page.digest = e.digest.Sum128().Bytes()
	}
	return page.append(dst), nil
}

func (e *Encoder) payload(index int) []byte {
	payload := e.view.Header()
	if index > 0 {
		payload = e.view.Read(e.buf, uint64(index-1)*dataPerPage)
	}
	if index == e.hashed {
		_, _ = e.digest.Write(payload) // A hash takes everything.
		e.hashed++
	}
	return payload
}

// DigestOf returns the digest that a dump of the view ends with.
func DigestOf(view *filters.View) Digest {
	e := NewEncoder(view, 0)
	for index := range e.Pages() {
		e.payload(index)
	}
	return e.digest.Sum128().Bytes()
}
