package engine

import (
	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/snapshot/store"
)

// firstFields is a table's first delta, which is all of it.
type firstFields struct {
	of     *fieldTable
	fields ordered.Table[field]
}

func (d *firstFields) write(out *store.Checkpoint, to store.Body) error {
	return writeFields(out, to, func(yield func(streamedField) bool) error {
		for hash, f := range d.fields.From(0) {
			if name, value := f.split(); !yield(streamedField{hash: hash, name: name, value: value}) {
				break
			}
		}
		return nil
	})
}

func (d *firstFields) finish(stored bool) {
	if stored {
		return
	}
	d.of.unsaved = new(ordered.Table[fieldChange])
	for hash, f := range d.fields.From(0) {
		name, _ := f.split()
		d.of.unsaved.Put(hash, name, fieldChange{field: f})
	}
}

// fieldDelta is any later one.
type fieldDelta struct {
	of      *fieldTable
	changed *ordered.Table[fieldChange]
}

// takeUnsaved lays the changes over those that earlier checkpoints left.
func (d *fieldDelta) takeUnsaved() {
	if unsaved := d.of.unsaved; unsaved != nil {
		for hash, change := range d.changed.From(0) {
			name, _ := change.split()
			unsaved.Put(hash, name, change)
		}
		d.changed, d.of.unsaved = unsaved, nil
	}
}

func (d *fieldDelta) write(out *store.Checkpoint, to store.Body) error {
	d.takeUnsaved()
	return writeFields(out, to, overlaid(noFields, d.changed, 0))
}

func (d *fieldDelta) finish(stored bool) {
	if !stored {
		d.takeUnsaved()
		d.of.unsaved = d.changed
	}
}
