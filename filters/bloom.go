package filters

import (
	"cmp"
	"errors"
)

// BloomParams describes a Bloom filter to make.
type BloomParams struct {
	// ErrorRate is the ceiling on false positives, at any fill and after any growth.
	ErrorRate float64
	// Capacity is how many items fit before the filter grows.
	Capacity int64
	// Expansion is each new layer's capacity relative to the last. With 0 the
	// filter refuses items once it is full.
	Expansion int64
	// Seed selects the hash function. With nil it is random, so that one
	// filter's false positives say nothing about another's.
	Seed *uint64
	// Window, unless it is 0, is how many seconds an item stays after its last
	// add. It is gone after 1.5 times that, and Capacity is per window.
	Window int64
}

// DefaultBloomParams describes the filter that a first add makes.
func DefaultBloomParams() BloomParams {
	return BloomParams{ErrorRate: 0.01, Capacity: 100, Expansion: 2}
}

// Validate names the first parameter that is out of range.
func (p BloomParams) Validate() error {
	if p.Capacity < 1 {
		return errors.New("capacity must be at least 1")
	}
	return cmp.Or(checkRate(p.ErrorRate), checkRange("expansion", p.Expansion, 0, MaxExpansion),
		checkRange("window", cmp.Or(p.Window, 1), 1, maxWindow))
}

// Bloom is a scalable Bloom filter: a stack of layers of which only the
// newest takes items. With a window, it keeps older stacks until they expire.
type Bloom struct {
	layers    []layer
	window    *window // nil if items stay for good
	seed      uint64
	rate      float64
	refused   uint64 // not stored
	expansion uint16
	borrowed  bool // its bits are not its own
}

// NewBloom makes an empty filter if its arrays take at most limit bytes. Each add has its own limit on growth.
func NewBloom(p BloomParams, limit uint64) (*Bloom, error) {
	f, err := p.outline(limit)
	if err != nil {
		return nil, err
	}
	return f.allocated()
}

// outline is the filter that p describes, without its memory.
func (p BloomParams) outline(limit uint64) (*Bloom, error) {
	f := new(Bloom)
	return f, p.outlineIn(f, nil, limit)
}

// outlineIn appends the first layer to room.
func (p BloomParams) outlineIn(f *Bloom, room []layer, limit uint64) error {
	if err := p.Validate(); err != nil {
		return err
	}
	*f = Bloom{layers: room, seed: chooseSeed(p.Seed), rate: p.ErrorRate, expansion: uint16(p.Expansion), window: newWindow(uint32(p.Window))}
	// Checked ahead of sizing, which has no answer for the tiniest rates.
	if err := checkHashSpace(1, f.stackRate()); err != nil {
		return err
	}
	plan, err := f.planLayer(float64(p.Capacity), limit)
	if err != nil {
		return err
	}
	f.layers = append(f.layers, plan.layer())
	if f.window != nil {
		for age := range f.window.older {
			f.window.older[age].layers = []layer{plan.layer()}
		}
	}
	return nil
}

func (f *Bloom) allocated() (*Bloom, error) {
	if err := f.blueprint().allocate(); err != nil {
		return nil, err
	}
	return f, nil
}

// Exists implements [Filter].
func (f *Bloom) Exists(b *Batch, items [][]byte) []Outcome {
	live := f.liveStacks(b)
	return b.lookUp(items, f.seed, func(chunk itemSet) itemSet {
		for _, layers := range &live {
			chunk = absentFrom(layers, b, chunk)
		}
		return chunk
	})
}

func absentFrom(layers []layer, b *Batch, items itemSet) itemSet {
	for i := len(layers) - 1; i >= 0 && items != 0; i-- {
		items &^= layers[i].present(b, items)
	}
	return items
}

// Add answers Yes for each item that it added and No for each that may have
// been present. The filter grows as needed, to at most limit bytes. With a
// window, No also starts the item's time again, and Refused does not.
func (f *Bloom) Add(b *Batch, items [][]byte, limit uint64) []Outcome {
	out := b.begin(len(items))
	if f.window != nil {
		b.refusal = f.catchUp(b)
		defer f.window.logRefreshed(b, f.window.refreshedCounts())
	}
	for rest := out; len(rest) > 0; {
		chunk := rest[:len(b.hashChunk(items, f.seed))]
		n := f.addChunk(b, chunk, limit)
		if f.window != nil {
			f.window.markRefreshed(b, chunk[:n])
		}
		items, rest = items[n:], rest[n:]
	}
	return out
}

// addChunk returns how many items it dealt with: it stops when a layer fills.
func (f *Bloom) addChunk(b *Batch, out []Outcome, limit uint64) int {
	closed := f.layers
	if !f.newest().full() {
		closed = closed[:len(closed)-1]
	}
	items := absentFrom(closed, b, firstItems(len(out)))
	if items != 0 && f.newest().full() && b.refusal == nil {
		b.refusal = f.grow(b, limit)
	}
	if b.refusal != nil {
		for ; items != 0; items = items.rest() {
			out[items.first()] = Refused
			f.refused++
		}
	}
	l, index := f.newest(), len(f.layers)-1
	for l.prefetch(b, items); items != 0; items = items.rest() {
		i := items.first()
		if l.full() {
			return i
		}
		if hash := b.hashes[i]; l.add(hash) {
			out[i] = Yes
			b.run(opBloomAdd, index)
			b.changes = le.AppendUint64(b.changes, hash)
		}
	}
	return len(out)
}

func (f *Bloom) newest() *layer { return &f.layers[len(f.layers)-1] }

func (f *Bloom) grow(b *Batch, limit uint64) error {
	plan, err := f.planGrowth(limit)
	if err == nil {
		err = b.admit(plan.Lines * lineBytes)
	}
	if err != nil {
		return err
	}
	return f.writeLayer(b, plan)
}

// writeLayer is addLayer with a record of the change.
func (f *Bloom) writeLayer(b *Batch, plan layerHeader) error {
	err := f.addLayer(plan)
	if err == nil {
		b.single(opBloomGrow, len(f.layers)-1, plan.Capacity, plan.Lines, uint64(plan.Rounds), uint64(plan.Probes))
	}
	return err
}

func (f *Bloom) addLayer(plan layerHeader) (err error) {
	l := plan.layer()
	if l.bits, err = newArray(l.bytes()); err == nil {
		f.layers = append(f.layers, l)
	}
	return err
}

// Kind implements [Filter].
func (f *Bloom) Kind() Kind { return KindBloom }

// Release implements [Filter].
func (f *Bloom) Release() {
	if !f.borrowed {
		release(f)
	}
}

// Bytes implements [Filter].
func (f *Bloom) Bytes() (total uint64) {
	for _, layers := range f.stacks() {
		total += sum(layers, (*layer).bytes)
	}
	return total
}

func capacityOf(layers []layer) uint64 {
	return sum(layers, func(l *layer) uint64 { return l.capacity })
}
func countOf(layers []layer) uint64 { return sum(layers, func(l *layer) uint64 { return l.count }) }

func sum(layers []layer, of func(*layer) uint64) (total uint64) {
	for i := range layers {
		total += of(&layers[i])
	}
	return total
}
