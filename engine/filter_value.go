package engine

import "github.com/ffkv/ffkv/filters"

// A filter that has a packed form is its key's small value. Any other is a body.

// filterIn returns the object's filter, which is valid until opener is next used.
func (o *object) filterIn(opener *filters.Packed) filters.Filter {
	if o.body == nil {
		return opener.Open(o.small())
	}
	return o.body.(*filterBody).filter
}

// filter is for reading. It allocates only for a packed one.
func (o *object) filter() filters.Filter {
	if o.body == nil {
		return o.filterIn(new(filters.Packed))
	}
	return o.filterIn(nil)
}

// setFilter takes over a filter, for an object that has no value.
func (e *Engine) setFilter(o *object, f filters.Filter) {
	if size := filters.PackedSize(f); size > 0 {
		f.(*filters.Bloom).Pack(o.splice(0, 0, size))
		f.Release()
	} else {
		e.setBody(o, &filterBody{filter: f})
	}
}

// putFilter gives a vacant key its filter.
func (tx *Tx) putFilter(at *spot, f filters.Filter) {
	tx.create(at, Kind(f.Kind()), filters.PackedSize(f))
	tx.engine.setFilter(at.o, f)
}

// writeFilter lets write change the filter at a spot. It logs nothing.
func (tx *Tx) writeFilter(at *spot, write func(filters.Filter)) {
	tx.touch(at)
	if write(at.o.filterIn(&tx.packed)); at.o.body != nil {
		return
	}
	if unpacked := tx.packed.Close(); unpacked != nil {
		tx.engine.setBody(at.o, &filterBody{filter: unpacked})
	}
}

func itemsOf(f filters.Filter) uint64 {
	if bloom, ok := f.(*filters.Bloom); ok {
		return bloom.Items(new(filters.Batch))
	}
	return f.(*filters.Cuckoo).Info().Items
}
