package filters

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

// PageSize is the unit in which arrays track changes and are set aside for views.
const PageSize = 4096

// Writes are spread evenly, so an array of n huge pages will soon need them all once n/populateShare of its pages are written.
const hugePageSize, populateShare = 2 << 20, 4

var heldBytes, mappedBytes atomic.Int64

// HeldBytes is the size of the process's filter arrays, and of the pages that
// are set aside for views, until they are released.
func HeldBytes() uint64 { return uint64(heldBytes.Load()) }

// MappedBytes is the part of [HeldBytes] that lies outside the Go heap.
func MappedBytes() uint64 { return uint64(mappedBytes.Load()) }

// array is a filter's memory. Whoever writes to data calls touch first.
type array struct {
	data []byte
	// pages is nil for an array of one page, which is cheaper to copy whole
	// than to track. That keeps small filters small.
	pages *pageTable
}

type pageTable struct {
	// The filter's writer owns these four.
	touches  int    // of pages, to make them writable or to load them
	writable bitmap // changed, and set aside for every open view
	changed  bitmap // since the last FreezeChanges
	taken    bitmap // what that call took from changed

	// mu guards the fields below and the contents of the views. While it is
	// held, a page that a view needs and has not set aside cannot change.
	mu       sync.Mutex
	data     []byte
	views    []*frozenArray
	released bool
	// mapping keeps data from being freed.
	mapping sync.Mutex
}

func newArray(size uint64) (array, error) {
	if size == 0 {
		return array{}, nil
	}
	data, err := allocate(size)
	if heldBytes.Add(int64(len(data))); err != nil || size <= PageSize {
		return array{data: data}, err
	}
	n := pageCount(data)
	return array{data, &pageTable{data: data, writable: newBitmap(n), changed: newBitmap(n), taken: newBitmap(n)}}, nil
}

func (a *array) size() uint64 { return uint64(len(a.data)) }

// touch readies the page that holds offset for a write.
func (a *array) touch(offset uint64) {
	if p := a.pages; p != nil && p.writable[offset/PageSize/64]>>(offset/PageSize%64)&1 == 0 {
		p.makeWritable(offset)
	}
}

func (p *pageTable) makeWritable(offset uint64) {
	page := int(offset / PageSize)
	p.mu.Lock()
	var old *asidePage // one copy serves every view
	for _, view := range p.views {
		if view.lacks(page) {
			if old == nil {
				old = &asidePage{data: bytes.Clone(pageOf(p.data, page))}
				heldBytes.Add(PageSize)
			}
			view.aside[page] = old
			old.views++
		}
	}
	p.mu.Unlock()
	p.writable.set(page)
	p.changed.set(page)
	p.countTouch()
}

func (p *pageTable) populateAt() int { return len(p.data) / hugePageSize / populateShare }

func (p *pageTable) countTouch() {
	if p.touches++; p.touches == p.populateAt() && p.touches > 1 {
		go p.populate(len(p.data))
	}
}

// populate takes the first touch of each huge page, which can take milliseconds, off the writer and its lock.
func (p *pageTable) populate(size int) {
	for offset, ok := 0, true; offset < size && ok; offset += hugePageSize {
		p.mapping.Lock()
		ok = p.data != nil && populate(p.data[offset:])
		p.mapping.Unlock()
	}
}

func (a *array) release() {
	if p := a.pages; p != nil {
		p.mu.Lock()
		p.released = true
		p.freeIfUnused()
		p.mu.Unlock()
	} else {
		heldBytes.Add(-int64(len(a.data)))
	}
	*a = array{}
}

func (p *pageTable) attach(view *frozenArray) {
	if clear(p.writable); p.touches < p.populateAt() {
		p.touches = 0 // The same pages would count again.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.views = append(p.views, view)
}

func (p *pageTable) detach(view *frozenArray) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.views = slices.DeleteFunc(p.views, func(v *frozenArray) bool { return v == view })
	for page := range view.aside {
		view.dropAside(page)
	}
	p.freeIfUnused()
}

func (p *pageTable) freeIfUnused() {
	if p.released && len(p.views) == 0 {
		p.mapping.Lock()
		defer p.mapping.Unlock()
		heldBytes.Add(-int64(len(p.data)))
		free(p.data)
		p.data = nil
	}
}

func pageCount(data []byte) int { return (len(data) + PageSize - 1) / PageSize }

// pageOf returns one page of data. The last may be short.
func pageOf(data []byte, page int) []byte {
	return data[page*PageSize : min(len(data), (page+1)*PageSize)]
}

type bitmap []uint64

func newBitmap(n int) bitmap { return make(bitmap, (n+63)/64) }

func (b bitmap) has(i int) bool { return b[i/64]>>(i%64)&1 != 0 }
func (b bitmap) set(i int)      { b[i/64] |= 1 << (i % 64) }
func (b bitmap) unset(i int)    { b[i/64] &^= 1 << (i % 64) }
