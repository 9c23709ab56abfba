package filters

import "bytes"

// Builder makes a filter from a header and the contents of its arrays, which
// start as zeros.
type Builder struct {
	filter Filter
	arrays []*array

	// Where Append goes on.
	array     int
	offset    uint64
	remaining uint64
}

// blueprint is a decoded header: a filter without memory, and what it needs.
type blueprint struct {
	filter Filter
	sizes  []uint64 // of filter.arrays(), each at most MaxBytes
}

func decodeHeader(header []byte) (blueprint, error) {
	if len(header) > 0 {
		switch Kind(header[0]) {
		case KindBloom:
			return decodeBloom(header)
		case KindCuckoo:
			return decodeCuckoo(header)
		}
	}
	return blueprint{}, malformed("unknown filter type")
}

func (p blueprint) size() (total uint64) {
	for _, size := range p.sizes {
		total += size
	}
	return total
}

// allocate gives the filter all its memory, or none.
func (p blueprint) allocate() (err error) {
	for i, a := range p.filter.arrays() {
		if *a, err = newArray(p.sizes[i]); err != nil {
			p.filter.Release()
			break
		}
	}
	return err
}

// HeaderBytes validates a header and returns the size of the arrays that it
// describes, without allocating them.
func HeaderBytes(header []byte, limit uint64) (uint64, error) {
	plan, err := decodeWithin(header, limit)
	return plan.size(), err
}

func decodeWithin(header []byte, limit uint64) (blueprint, error) {
	plan, err := decodeHeader(header)
	if err != nil {
		return plan, err
	}
	return plan, checkSize(float64(plan.size()), limit)
}

// NewBuilder validates a header, checks it against limit, and only then
// allocates its arrays.
func NewBuilder(header []byte, limit uint64) (*Builder, error) {
	plan, err := decodeWithin(header, limit)
	if err != nil {
		return nil, err
	}
	if err := plan.allocate(); err != nil {
		return nil, err
	}
	return &Builder{filter: plan.filter, arrays: plan.filter.arrays(), remaining: plan.size()}, nil
}

// SetPage restores a page from a [Delta]. It does not count as a change.
func (b *Builder) SetPage(array, page int, data []byte) error {
	if array >= len(b.arrays) || page >= pageCount(b.arrays[array].data) {
		return malformed("page lies outside the filter")
	}
	dst := pageOf(b.arrays[array].data, page)
	if len(data) != len(dst) {
		return malformed("page has the wrong length")
	}
	if pages := b.arrays[array].pages; pages != nil {
		pages.countTouch()
	}
	copy(dst, data)
	return nil
}

// Remaining is how many bytes Append still takes.
func (b *Builder) Remaining() uint64 { return b.remaining }

var zeroPage [PageSize]byte

// Append takes the next bytes of [View.Read], as changes. Zeros are skipped,
// so an empty filter stays untouched in memory and on disk.
func (b *Builder) Append(data []byte) error {
	if uint64(len(data)) > b.remaining {
		return malformed("more data than the header declares")
	}
	b.remaining -= uint64(len(data))
	for len(data) > 0 {
		a := b.arrays[b.array]
		if b.offset == a.size() {
			b.array, b.offset = b.array+1, 0
			continue
		}
		n := min(uint64(len(data)), a.size()-b.offset, PageSize-b.offset%PageSize)
		if !bytes.Equal(data[:n], zeroPage[:n]) {
			a.touch(b.offset)
			copy(a.data[b.offset:], data[:n])
		}
		b.offset, data = b.offset+n, data[n:]
	}
	return nil
}

// Check reads the arrays and compares them with the header's counters. It is
// for data that this process did not write.
func (b *Builder) Check() error { return b.filter.check() }

// Filter hands over the filter, and the duty to release it.
func (b *Builder) Filter() Filter { return b.filter }

// Abandon frees a filter that was not handed over.
func (b *Builder) Abandon() { b.filter.Release() }

// Clone returns a copy of f, in which every page that is not zeros counts as
// changed. It needs f as a read does.
func Clone(f Filter) (Filter, error) {
	b, err := NewBuilder(f.AppendHeader(nil), NoLimit)
	if err != nil {
		return nil, err
	}
	for _, a := range f.arrays() {
		_ = b.Append(a.data) // The header declares just so much.
	}
	return b.Filter(), nil
}
