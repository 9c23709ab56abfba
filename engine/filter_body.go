package engine

import (
	"encoding/binary"
	"sync"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/store"
)

// filterBody is stored as its header, in the empty part, and its pages.
type filterBody struct {
	bodyIdentity
	filter  filters.Filter
	unsaved bool // the last checkpoint of it failed
}

const pagePartSize = 2 + 4

func arrayPart(dst []byte, array int) []byte {
	return binary.BigEndian.AppendUint16(dst, uint16(array))
}

func (b *filterBody) bytes() uint64      { return b.filter.Bytes() }
func (b *filterBody) resident() uint64   { return b.filter.Bytes() }
func (b *filterBody) length() uint64     { return itemsOf(b.filter) }
func (b *filterBody) settle(uint64) body { return b }

func (b *filterBody) freeze() delta {
	return filterDelta{b, filters.FreezeChanges(b.filter, b.unsaved)}
}

func (b *filterBody) image(shelf) valueImage { return filterImage{filters.Freeze(b.filter)} }

func (b *filterBody) release() {
	if b.filter != nil { // A damaged header leaves none.
		b.filter.Release()
	}
}

func (b *filterBody) clone(*Engine, shelf) (body, error) {
	f, err := filters.Clone(b.filter)
	return &filterBody{filter: f}, err
}

func (b *filterBody) loader() func(part, value []byte) error {
	var builder *filters.Builder
	return func(part, value []byte) (err error) {
		switch {
		case len(part) == 0:
			if builder, err = filters.NewBuilder(value, filters.NoLimit); err == nil {
				b.filter = builder.Filter()
			}
			return err
		case len(part) == pagePartSize && builder != nil:
			return builder.SetPage(int(binary.BigEndian.Uint16(part)), int(binary.BigEndian.Uint32(part[2:])), value)
		}
		return store.ErrMalformed
	}
}

type filterDelta struct {
	of *filterBody
	*filters.Delta
}

var pageBuffers = sync.Pool{New: func() any { return new([filters.PageSize]byte) }}

func (d filterDelta) write(out *store.Checkpoint, to store.Body) error {
	defer d.Release() // Writers need not keep pages while the other bodies are written.
	if err := out.PutPart(to, nil, d.Header()); err != nil {
		return err
	}
	for _, array := range d.Discarded() {
		if err := out.DeleteParts(to, arrayPart(nil, array), arrayPart(nil, array+1)); err != nil {
			return err
		}
	}
	buf := pageBuffers.Get().(*[filters.PageSize]byte)
	defer pageBuffers.Put(buf)
	return d.EachPage(buf, func(array, page int, data []byte) error {
		var part [pagePartSize]byte
		return out.PutPart(to, binary.BigEndian.AppendUint32(arrayPart(part[:0], array), uint32(page)), data)
	})
}

func (d filterDelta) finish(stored bool) {
	d.Release()
	d.of.unsaved = !stored
}
