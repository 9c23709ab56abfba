package filters

// The changes of a Bloom filter.
const (
	opBloomAdd  changeOp = 1 // the hashes of items that a layer took
	opBloomGrow changeOp = 2 // a new layer's capacity, lines, rounds and probes
)

type bloomHeader struct {
	Kind      Kind
	Seed      uint64
	Rate      float64
	Expansion uint16
}

type layerHeader struct {
	Capacity, Count, Lines uint64
	Rounds, Probes         uint8
}

func (h layerHeader) valid() bool {
	return h.Lines >= 1 && h.Lines <= MaxBytes/lineBytes &&
		h.Capacity >= 1 && h.Capacity <= h.Lines*lineBits && h.Count <= h.Capacity &&
		h.Rounds >= 1 && h.Rounds <= maxRounds && h.Probes >= 1 && h.Probes <= maxProbes
}

func (h layerHeader) layer() layer {
	return layer{capacity: h.Capacity, count: h.Count, rounds: h.Rounds, probes: h.Probes}
}

// AppendHeader implements [Filter].
func (f *Bloom) AppendHeader(dst []byte) []byte {
	dst = appendPart(dst, bloomHeader{KindBloom, f.seed, f.rate, f.expansion})
	for _, l := range f.layers {
		dst = appendPart(dst, layerHeader{l.capacity, l.count, l.bits.size() / lineBytes, l.rounds, l.probes})
	}
	return dst
}

func decodeBloom(header []byte) (blueprint, error) {
	h, layers, err := decodeParts[bloomHeader, layerHeader](header)
	if err != nil {
		return blueprint{}, err
	}
	if checkRate(h.Rate) != nil || checkHashSpace(1, h.Rate) != nil || h.Expansion > MaxExpansion {
		return blueprint{}, malformed("Bloom parameters are out of range")
	}
	f := &Bloom{seed: h.Seed, rate: h.Rate, expansion: h.Expansion}
	plan := blueprint{filter: f}
	for _, l := range layers {
		if !l.valid() {
			return blueprint{}, malformed("Bloom layer is out of range")
		}
		f.layers = append(f.layers, l.layer())
		plan.sizes = append(plan.sizes, l.Lines*lineBytes)
	}
	return plan, nil
}

// Apply implements [Filter].
func (f *Bloom) Apply(b *Batch, changes []byte) error {
	return eachRun(changes, func(op changeOp, index int, body []byte) error {
		switch {
		case op == opBloomAdd && index < len(f.layers) && len(body)%8 == 0:
			return f.layers[index].replay(b, body)
		case op == opBloomGrow && index == len(f.layers) && index < MaxSubFilters:
			var plan layerHeader
			var rounds, probes uint64
			ok := readFields(body, &plan.Capacity, &plan.Lines, &rounds, &probes)
			plan.Rounds, plan.Probes = uint8(rounds), uint8(probes)
			if ok && plan.valid() {
				return f.addLayer(plan)
			}
		}
		return malformed("change does not fit the Bloom filter")
	})
}

func (l *layer) replay(b *Batch, body []byte) error {
	for len(body) > 0 {
		hashes := b.hashes[:min(len(body)/8, chunkSize)]
		for i := range hashes {
			hashes[i], body = le.Uint64(body), body[8:]
		}
		l.prefetch(b, firstItems(len(hashes)))
		for _, hash := range hashes {
			if l.full() || !l.add(hash) {
				return malformed("added item does not fit the Bloom filter")
			}
		}
	}
	return nil
}

func (f *Bloom) arrays() []*array {
	arrays := make([]*array, len(f.layers))
	for i := range f.layers {
		arrays[i] = &f.layers[i].bits
	}
	return arrays
}

// A Bloom filter never gives up an array, and any bits are a valid one.

func (f *Bloom) takeDiscarded(bool) []int { return nil }
func (f *Bloom) check() error             { return nil }
