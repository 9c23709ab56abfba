package filters

import (
	"bytes"
	"slices"
)

// frozenArray is an array as it was when it was frozen.
type frozenArray struct {
	data   []byte     // the live array or, without pages, a copy
	pages  *pageTable // its mu guards the fields below
	aside  map[int]*asidePage
	needed bitmap // nil means every page
}

// asidePage is a page as it was, for the views that still need it.
type asidePage struct {
	data  []byte
	views int
}

func (v *frozenArray) dropAside(page int) {
	if old := v.aside[page]; old != nil {
		if old.views--; old.views == 0 {
			heldBytes.Add(-PageSize)
		}
		delete(v.aside, page)
	}
}

func freezeArray(a *array, needed bitmap) *frozenArray {
	if a.pages == nil {
		return &frozenArray{data: bytes.Clone(a.data)}
	}
	view := &frozenArray{data: a.data, pages: a.pages, aside: map[int]*asidePage{}, needed: needed}
	a.pages.attach(view)
	return view
}

// lacks reports whether a page must be set aside before it changes.
func (v *frozenArray) lacks(page int) bool {
	return (v.needed == nil || v.needed.has(page)) && v.aside[page] == nil
}

// read copies one page, from offset on, and returns how much fitted in dst.
func (v *frozenArray) read(dst []byte, page, offset int) int {
	if v.pages == nil {
		return copy(dst, v.data[offset:])
	}
	v.pages.mu.Lock()
	defer v.pages.mu.Unlock()
	src := pageOf(v.data, page)
	if old := v.aside[page]; old != nil {
		src = old.data
	}
	if v.needed != nil {
		v.needed.unset(page)
		v.dropAside(page)
	}
	return copy(dst, src[offset:])
}

// frozen is what both sorts of view hold.
type frozen struct {
	header []byte
	arrays []*frozenArray
}

// Header is the filter's [Filter.AppendHeader] when it was frozen.
func (f *frozen) Header() []byte { return f.header }

// Release ends the view, which must not be in use.
func (f *frozen) Release() {
	for _, a := range f.arrays {
		if a.pages != nil {
			a.pages.detach(a)
		}
	}
	f.arrays = nil
}

// View is a whole filter at one point in time. Until it is released, the
// filter's writer keeps a copy of each page that it changes.
type View struct {
	frozen
	size uint64
}

// Freeze returns a view of f as it is now.
func Freeze(f Filter) *View {
	v := &View{frozen{header: f.AppendHeader(nil)}, f.Bytes()}
	for _, a := range f.arrays() {
		v.arrays = append(v.arrays, freezeArray(a, nil))
	}
	return v
}

// IsFrozen reports whether a write to f may have to copy pages, for a [View] or for a [Delta].
func IsFrozen(f Filter) (forView, forDelta bool) {
	for _, a := range f.arrays() {
		if p := a.pages; p != nil {
			p.mu.Lock()
			for _, view := range p.views {
				forView, forDelta = forView || view.needed == nil, forDelta || view.needed != nil
			}
			p.mu.Unlock()
		}
	}
	return forView, forDelta
}

// Kind is the filter's type.
func (v *View) Kind() Kind { return Kind(v.header[0]) }

// Size is the length of the arrays, end to end.
func (v *View) Size() uint64 { return v.size }

// Read fills dst from the given offset of the arrays laid end to end, and
// returns the filled part, which is short only at their end.
func (v *View) Read(dst []byte, offset uint64) []byte {
	n := 0
	for _, a := range v.arrays {
		size := uint64(len(a.data))
		for offset < size && n < len(dst) {
			copied := a.read(dst[n:], int(offset/PageSize), int(offset%PageSize))
			n += copied
			offset += uint64(copied)
		}
		if n == len(dst) {
			break
		}
		offset -= size
	}
	return dst[:n]
}

// discards remembers which arrays a filter has replaced or dropped: since the
// last FreezeChanges, and those that it took.
type discards struct{ fresh, taken []int }

func (d *discards) discard(array int) {
	if at, found := slices.BinarySearch(d.fresh, array); !found {
		d.fresh = slices.Insert(d.fresh, at, array)
	}
}

func (d *discards) takeDiscarded(again bool) []int {
	if again {
		for _, array := range d.taken {
			d.discard(array)
		}
	}
	d.taken, d.fresh = d.fresh, nil
	return d.taken
}

// Delta is what changed in a filter between two calls of [FreezeChanges].
type Delta struct {
	frozen
	discarded []int
}

// FreezeChanges returns the pages of f that changed since the last call, as
// they are now. With again, the last call's Delta was lost, and this one
// covers its pages too. A page that no Delta has ever held is all zeros.
func FreezeChanges(f Filter, again bool) *Delta {
	d := &Delta{frozen{header: f.AppendHeader(nil)}, f.takeDiscarded(again)}
	for _, a := range f.arrays() {
		var needed bitmap
		if p := a.pages; p != nil {
			if !again {
				clear(p.taken)
			}
			for i, word := range p.changed {
				p.taken[i] |= word
			}
			clear(p.changed)
			needed = slices.Clone(p.taken)
		}
		d.arrays = append(d.arrays, freezeArray(a, needed))
	}
	return d
}

// Discarded lists, in order, the arrays whose pages from earlier Deltas are void.
func (d *Delta) Discarded() []int { return d.discarded }

// EachPage visits the changed pages in order, through buf. It can be called
// once: the writer stops keeping a page as soon as it has been visited.
func (d *Delta) EachPage(buf *[PageSize]byte, visit func(array, page int, data []byte) error) error {
	for i, a := range d.arrays {
		for page := range pageCount(a.data) {
			// Only this goroutine writes to needed, so it may read without the lock.
			if a.needed != nil && !a.needed.has(page) {
				continue
			}
			if err := visit(i, page, buf[:a.read(buf[:], page, 0)]); err != nil {
				return err
			}
		}
	}
	return nil
}
