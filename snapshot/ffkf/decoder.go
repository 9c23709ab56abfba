package ffkf

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/filters"
)

// Why a sound page does not fit a load. The load can go on with the right one.
var (
	ErrOtherDump  = errors.New("chunk belongs to another dump than the one being loaded")
	ErrOutOfOrder = errors.New("chunk is out of order")
)

// Decoder makes a filter from the pages of one dump.
type Decoder struct {
	builder  *filters.Builder
	dump     uint64
	next     int
	previous uint32 // the checksum of page next-1
	digest   xxh3.Hasher
	declared Digest
}

func (p Page) checkFirst() error {
	if p.Index != 0 || p.last {
		return fmt.Errorf("%w: a load starts with the first page of a dump", ErrOutOfOrder)
	}
	return nil
}

// Describe validates a first page against limit, and returns the type and size
// of its filter without allocating it.
func Describe(first Page, limit uint64) (filters.Kind, uint64, error) {
	if err := first.checkFirst(); err != nil {
		return 0, 0, err
	}
	size, err := filters.HeaderBytes(first.payload, limit)
	if err != nil {
		return 0, 0, err
	}
	return filters.Kind(first.payload[0]), size, nil
}

// NewDecoder starts a load. It must end in Finish or Abandon.
func NewDecoder(first Page, limit uint64) (*Decoder, error) {
	if err := first.checkFirst(); err != nil {
		return nil, err
	}
	builder, err := filters.NewBuilder(first.payload, limit)
	if err != nil {
		return nil, err
	}
	d := &Decoder{builder: builder, dump: first.Dump}
	d.accept(first)
	return d, nil
}

func (d *Decoder) accept(p Page) {
	_, _ = d.digest.Write(p.payload) // A hash takes everything.
	d.next, d.previous, d.declared = d.next+1, p.checksum, p.digest
}

// Add takes the next page, or the previous one again, and reports whether the
// dump is whole. After an error the decoder is as it was.
func (d *Decoder) Add(p Page) (whole bool, err error) {
	if p.Dump != d.dump {
		return false, ErrOtherDump
	}
	if p.Index == d.next-1 && p.checksum == d.previous {
		return p.last, nil
	}
	if p.Index != d.next {
		return false, fmt.Errorf("%w: got page %d, but page %d is next", ErrOutOfOrder, p.Index, d.next)
	}
	if size := uint64(len(p.payload)); size == 0 || p.last != (size == d.builder.Remaining()) {
		return false, damaged("the pages do not add up to the size in the header")
	}
	if err := d.builder.Append(p.payload); err != nil {
		return false, err
	}
	d.accept(p)
	return p.last, nil
}

// Finish checks the whole dump and hands over its filter. On an error it
// abandons the load.
func (d *Decoder) Finish() (filters.Filter, error) {
	err := damaged("the dump is incomplete, or does not match its digest")
	if d.builder.Remaining() == 0 && d.digest.Sum128().Bytes() == d.declared {
		err = d.builder.Check()
	}
	if err != nil {
		d.Abandon()
		return nil, err
	}
	return d.builder.Filter(), nil
}

// Abandon frees what was loaded.
func (d *Decoder) Abandon() { d.builder.Abandon() }
