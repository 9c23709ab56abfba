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
	return cmp.Or(checkRate(p.ErrorRate), checkRange("expansion", p.Expansion, 0, MaxExpansion))
}

// Bloom is a scalable Bloom filter: a stack of layers of which only the
// newest takes items.
type Bloom struct {
	layers    []layer
	seed      uint64
	rate      float64
	expansion uint16
}

// NewBloom makes an empty filter whose arrays take at most limit bytes.
func NewBloom(p BloomParams, limit uint64) (*Bloom, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	// Checked ahead of sizing, which has no answer for the tiniest rates.
	if err := checkHashSpace(1, p.ErrorRate); err != nil {
		return nil, err
	}
	f := &Bloom{seed: chooseSeed(p.Seed), rate: p.ErrorRate, expansion: uint16(p.Expansion)}
	plan, err := f.planLayer(float64(p.Capacity), limit)
	if err != nil {
		return nil, err
	}
	if err := f.addLayer(plan); err != nil {
		return nil, err
	}
	return f, nil
}

// Exists implements [Filter].
func (f *Bloom) Exists(b *Batch, items [][]byte) []Outcome {
	return b.lookUp(items, f.seed, func(chunk itemSet) itemSet { return absentFrom(f.layers, b, chunk) })
}

func absentFrom(layers []layer, b *Batch, items itemSet) itemSet {
	for i := len(layers) - 1; i >= 0 && items != 0; i-- {
		items &^= layers[i].present(b, items)
	}
	return items
}

// Add answers Yes for each item that it added and No for each that may have
// been present. The filter grows as needed, to at most limit bytes.
func (f *Bloom) Add(b *Batch, items [][]byte, limit uint64) []Outcome {
	out := b.begin(len(items))
	for done := 0; done < len(items); {
		n := len(b.hashChunk(items[done:], f.seed))
		done += f.addChunk(b, out[done:done+n], limit)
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
	if f.expansion == 0 {
		return ErrNonScaling
	}
	if len(f.layers) == MaxSubFilters {
		return ErrSubFilterLimit
	}
	plan, err := f.planLayer(float64(f.newest().capacity)*float64(f.expansion), limit)
	if err != nil {
		return err
	}
	if err := f.addLayer(plan); err != nil {
		return err
	}
	b.single(opBloomGrow, len(f.layers)-1, plan.Capacity, plan.Lines, uint64(plan.Rounds), uint64(plan.Probes))
	return nil
}

func (f *Bloom) addLayer(plan layerHeader) (err error) {
	l := plan.layer()
	if l.bits, err = newArray(plan.Lines * lineBytes); err == nil {
		f.layers = append(f.layers, l)
	}
	return err
}

// Kind implements [Filter].
func (f *Bloom) Kind() Kind { return KindBloom }

// Release implements [Filter].
func (f *Bloom) Release() { release(f) }

// Bytes implements [Filter].
func (f *Bloom) Bytes() uint64 { return f.sum(func(l *layer) uint64 { return l.bits.size() }) }

// Capacity is how many items the layers hold when all are full.
func (f *Bloom) Capacity() uint64 { return f.sum(func(l *layer) uint64 { return l.capacity }) }

// Items is how many adds answered Yes.
func (f *Bloom) Items() uint64 { return f.sum(func(l *layer) uint64 { return l.count }) }

func (f *Bloom) sum(of func(*layer) uint64) (total uint64) {
	for i := range f.layers {
		total += of(&f.layers[i])
	}
	return total
}

// BloomInfo is a Bloom filter's geometry and counters.
type BloomInfo struct {
	ErrorRate              float64
	Expansion, Seed        uint64
	Capacity, Items, Bytes uint64
	Layers                 []LayerInfo
}

// LayerInfo describes one layer. An item sets Hashes bits, spread over Lines cache lines.
type LayerInfo struct {
	Capacity, Items, Bytes uint64
	Hashes, Lines          int
}

// Info describes the filter as it is now.
func (f *Bloom) Info() BloomInfo {
	info := BloomInfo{
		ErrorRate: f.rate, Expansion: uint64(f.expansion), Seed: f.seed,
		Capacity: f.Capacity(), Items: f.Items(), Bytes: f.Bytes(),
	}
	for _, l := range f.layers {
		info.Layers = append(info.Layers, LayerInfo{
			Capacity: l.capacity, Items: l.count, Bytes: l.bits.size(),
			Hashes: int(l.rounds) * int(l.probes), Lines: int(l.rounds),
		})
	}
	return info
}
