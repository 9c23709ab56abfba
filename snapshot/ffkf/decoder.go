package ffkf

import "github.com/ffkv/ffkv/filters"

// Decoder makes a filter from the pages of one dump.
type Decoder struct {
	builder *filters.Builder
	pages   sequence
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
	d := &Decoder{builder: builder}
	d.pages.accept(first)
	return d, nil
}

// Add takes the next page, or the previous one again, and reports whether the
// dump is whole. After an error the decoder is as it was.
func (d *Decoder) Add(p Page) (whole bool, err error) {
	if d.pages.repeats(p) {
		return p.last, nil
	}
	if err := d.pages.checkNext(p); err != nil {
		return false, err
	}
	if size := uint64(len(p.payload)); size == 0 || p.last != (size == d.builder.Remaining()) {
		return false, damaged("the pages do not add up to the size in the header")
	}
	if err := d.builder.Append(p.payload); err != nil {
		return false, err
	}
	d.pages.accept(p)
	return p.last, nil
}

// Finish checks the whole dump and hands over its filter. On an error it
// abandons the load.
func (d *Decoder) Finish() (filters.Filter, error) {
	err := d.pages.checkWhole()
	if err == nil {
		err = d.builder.Check()
	}
	if err != nil {
		d.Abandon()
		return nil, err
	}
	return d.builder.Filter(), nil
}

// ReadFilter makes a filter of any size from the first page of a dump and the source of the rest.
func ReadFilter(first Page, rest Source) (filters.Filter, error) {
	d, err := NewDecoder(first, filters.NoLimit)
	if err != nil {
		return nil, err
	}
	for whole := false; !whole; {
		page, err := rest()
		if err == nil {
			whole, err = d.Add(page)
		}
		if err != nil {
			d.Abandon()
			return nil, err
		}
	}
	return d.Finish()
}

// Abandon frees what was loaded.
func (d *Decoder) Abandon() { d.builder.Abandon() }
