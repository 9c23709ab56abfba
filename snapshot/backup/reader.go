package backup

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// maxBytes is more than any name, string or field can have.
const maxBytes = 1 << 30

// ErrNotABackup is the error of a sound dump of something else.
var ErrNotABackup = errors.New("the dump holds one filter, and is not a backup")

// Holds reports whether a dump is a backup.
func Holds(first ffkf.Page) bool { return len(first.Payload()) > 0 && first.Payload()[0] == dumpType }

// Reader reads what a [Writer] wrote, call for call. It keeps the first error,
// after which it returns zeros. Bytes are valid until its next call.
type Reader struct {
	// Taken is in milliseconds since 1970.
	Taken int64

	stream *ffkf.StreamReader
	err    error
}

// NewReader takes the first page of a dump, and the source of the rest.
func NewReader(first ffkf.Page, rest ffkf.Source) *Reader {
	r := &Reader{stream: ffkf.NewStreamReader(rest)}
	switch {
	case !Holds(first):
		r.err = ErrNotABackup
	case len(first.Payload()) != headerSize:
		r.Damaged("its header has the wrong length")
	default:
		r.Taken = int64(le.Uint64(first.Payload()[1:]))
	}
	return r
}

// Err is the first error.
func (r *Reader) Err() error { return r.err }

// Damaged fails the reader, for contents that no writer could have made.
func (r *Reader) Damaged(problem string) { r.Fail(fmt.Errorf("%w: %s", ffkf.ErrDamaged, problem)) }

// Fail stops the reader with its caller's error, if that is one.
func (r *Reader) Fail(err error) { r.err = cmp.Or(r.err, err) }

// ReadByte is for [binary.ReadUvarint].
func (r *Reader) ReadByte() (b byte, _ error) {
	if r.err == nil {
		b, r.err = r.stream.ReadByte()
	}
	return b, r.err
}

// Key starts the next key. There is none at the end, or after an error.
func (r *Reader) Key() (k Key, found bool) {
	if k.Kind, _ = r.ReadByte(); k.Kind == 0 { // The reader keeps the error.
		r.err = cmp.Or(r.err, r.stream.CheckEnd())
		return k, false
	}
	k.DB, _ = r.ReadByte()
	k.Deadline = int64(r.Number())
	k.Name = r.Bytes()
	return k, r.err == nil
}

// Number reads a part of a value. It is below 2^63.
func (r *Reader) Number() uint64 {
	n, err := binary.ReadUvarint(r)
	if err != nil || n > math.MaxInt64 {
		r.Damaged("a number is out of range")
		return 0
	}
	return n
}

// Bytes reads a part of a value.
func (r *Reader) Bytes() []byte {
	length := r.Number()
	if length > maxBytes {
		r.Damaged("a length is out of range")
	}
	return r.take(length)
}

func (r *Reader) next(most uint64) (data []byte) {
	if r.err == nil && most > 0 {
		data, r.err = r.stream.Next(most)
	}
	return data
}

// take takes memory as the bytes arrive, and none for those that lie within a page.
func (r *Reader) take(length uint64) []byte {
	data := r.next(length)
	if uint64(len(data)) == length {
		return data
	}
	for data = slices.Clone(data); uint64(len(data)) < length && r.err == nil; {
		piece := r.next(length - uint64(len(data)))
		if len(piece) > cap(data)-len(data) {
			data = append(make([]byte, 0, min(length, uint64(4*len(data)+len(piece)))), data...)
		}
		data = append(data, piece...)
	}
	return data
}

// Filter reads a part of a value, which the caller releases. It is nil after an error.
func (r *Reader) Filter(limit uint64) filters.Filter {
	header := r.Bytes()
	if r.err != nil {
		return nil
	}
	var builder *filters.Builder
	if builder, r.err = filters.NewBuilder(header, limit); r.err != nil {
		return nil
	}
	for builder.Remaining() > 0 && r.err == nil {
		_ = builder.Append(r.next(builder.Remaining())) // It takes just so much.
	}
	if r.err == nil {
		r.err = builder.Check()
	}
	if r.err != nil {
		builder.Abandon()
		return nil
	}
	return builder.Filter()
}

// EndKey returns the digest that the key's value had when it was written.
func (r *Reader) EndKey() uint64 {
	if data := r.take(8); r.err == nil {
		return le.Uint64(data)
	}
	return 0
}
