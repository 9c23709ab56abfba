package ffkf

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/zeebo/xxh3"
)

const streamPageSize = 256 << 10

var errStreamTooLong = errors.New("the dump has too many pages")

// StreamWriter cuts bytes into the pages of a new dump. It keeps the first error.
type StreamWriter struct {
	emit   func(page []byte) error
	page   Page
	digest xxh3.Hasher
	binary []byte
	err    error
}

// spareWriters keep their buffers, since an import writes many short dumps.
var spareWriters = sync.Pool{New: func() any { return new(StreamWriter) }}

// NewStreamWriter calls emit with each page in binary form, which is valid during the call.
func NewStreamWriter(header []byte, emit func(page []byte) error) *StreamWriter {
	w := spareWriters.Get().(*StreamWriter)
	*w = StreamWriter{emit: emit, page: Page{Dump: rand.Uint64(), payload: w.page.payload[:0]}, binary: w.binary}
	w.Write(header)
	w.flush()
	return w
}

// Write adds to the stream.
func (w *StreamWriter) Write(data []byte) {
	for len(data) > streamPageSize-len(w.page.payload) && w.err == nil {
		room := streamPageSize - len(w.page.payload)
		w.page.payload, data = append(w.page.payload, data[:room]...), data[room:]
		w.flush()
	}
	if w.err == nil {
		w.page.payload = append(w.page.payload, data...)
	}
}

func (w *StreamWriter) flush() {
	if w.page.Index == math.MaxInt32 {
		w.err = errStreamTooLong
	}
	if w.err != nil {
		return
	}
	if _, _ = w.digest.Write(w.page.payload); w.page.last { // A hash takes everything.
		w.page.digest = w.digest.Sum128().Bytes()
	}
	w.binary = w.page.append(w.binary[:0])
	w.err = w.emit(w.binary)
	w.page.Index, w.page.payload = w.page.Index+1, w.page.payload[:0]
}

// Err is the first error so far.
func (w *StreamWriter) Err() error { return w.err }

// Close emits the last page. The writer must not be used again.
func (w *StreamWriter) Close() error {
	defer spareWriters.Put(w)
	w.page.last = true
	w.flush()
	w.emit = nil
	return w.err
}

// StreamReader reads the bytes of the pages that follow a dump's first.
type StreamReader struct {
	next Source
	rest []byte
	last bool
}

// NewStreamReader takes a source whose first page has been read.
func NewStreamReader(next Source) *StreamReader { return &StreamReader{next: next} }

// Next returns at least one byte and at most so many, which are valid until the
// next call. Reading beyond the end is damage.
func (r *StreamReader) Next(most uint64) ([]byte, error) {
	for len(r.rest) == 0 {
		if r.last {
			return nil, damaged("its contents end too soon")
		}
		page, err := r.next()
		if err != nil {
			return nil, err
		}
		r.rest, r.last = page.payload, page.last
	}
	data := r.rest[:min(most, uint64(len(r.rest)))]
	r.rest = r.rest[len(data):]
	return data, nil
}

// ReadByte is Next for one byte.
func (r *StreamReader) ReadByte() (byte, error) {
	data, err := r.Next(1)
	if err != nil {
		return 0, err
	}
	return data[0], nil
}

// CheckEnd fails unless everything has been read.
func (r *StreamReader) CheckEnd() error {
	if len(r.rest) > 0 || !r.last {
		return damaged("something follows its contents")
	}
	return nil
}
