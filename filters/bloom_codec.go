package filters

// The changes of a Bloom filter.
const (
	opBloomAdd       changeOp = 1 // the hashes of items that a layer took
	opBloomGrow      changeOp = 2 // a new layer's capacity, lines, rounds and probes
	opBloomLines     changeOp = 3 // a line's number, and it and the next as they now are
	opBloomCount     changeOp = 4 // a layer's new count
	opBloomRotate    changeOp = 5 // the period of the generation that replaces the oldest
	opBloomRefreshed changeOp = 6 // an older generation's new count of refreshed items
)

type bloomHeader struct {
	Kind      Kind
	Seed      uint64
	Rate      float64
	Expansion uint16
	Window    uint32
}

// windowHeader follows if there is a window. The layers come by generation, the newest first.
type windowHeader struct {
	Period    uint64
	Lane      uint8
	Layers    [generations - 1]uint16 // of the older generations
	Refreshed [generations - 1]uint64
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

// layer has no memory yet.
func (h layerHeader) layer() layer {
	return layer{lines: h.Lines, capacity: h.Capacity, count: h.Count, rounds: h.Rounds, probes: h.Probes}
}

func (l *layer) header() layerHeader {
	return layerHeader{l.capacity, l.count, l.lines, l.rounds, l.probes}
}

// shape is the layer before it took any item.
func (l *layer) shape() layerHeader {
	h := l.header()
	h.Count = 0
	return h
}

// AppendHeader implements [Filter].
func (f *Bloom) AppendHeader(dst []byte) []byte {
	dst = appendPart(dst, bloomHeader{KindBloom, f.seed, f.rate, f.expansion, f.windowSeconds()})
	if w := f.window; w != nil {
		h := windowHeader{Period: w.period, Lane: w.lane, Refreshed: w.refreshedCounts()}
		for age, g := range &w.older {
			h.Layers[age] = uint16(len(g.layers))
		}
		dst = appendPart(dst, h)
	}
	for _, layers := range f.stacks() {
		for i := range layers {
			dst = appendPart(dst, layers[i].header())
		}
	}
	return dst
}

func decodeBloom(header []byte) (blueprint, error) {
	r := headerReader{rest: header}
	h, wh := readPart[bloomHeader](&r), windowHeader{}
	if h.Window != 0 {
		wh = readPart[windowHeader](&r)
	}
	layers := readSubFilters[layerHeader](&r)
	if r.err != nil {
		return blueprint{}, r.err
	}
	f := &Bloom{seed: h.Seed, rate: h.Rate, expansion: h.Expansion, window: newWindow(h.Window)}
	if !f.validParameters() || h.Window > maxWindow {
		return blueprint{}, malformed("Bloom parameters are out of range")
	}
	for _, l := range layers {
		if !l.valid() {
			return blueprint{}, malformed("Bloom layer is out of range")
		}
		f.layers = append(f.layers, l.layer())
	}
	if f.window != nil && !f.restoreWindow(wh) {
		return blueprint{}, malformed("Bloom window is out of range")
	}
	return f.blueprint(), nil
}

func (f *Bloom) validParameters() bool {
	return checkRate(f.rate) == nil && checkHashSpace(1, f.stackRate()) == nil && f.expansion <= MaxExpansion
}

// restoreWindow deals f.layers out to the generations, and reports whether h is valid.
func (f *Bloom) restoreWindow(h windowHeader) bool {
	w := f.window
	w.period, w.lane = h.Period, h.Lane
	for age := len(w.older) - 1; age >= 0; age-- {
		n := int(h.Layers[age])
		if n < 1 || n >= len(f.layers) || n > f.maxLayers() {
			return false
		}
		rest := len(f.layers) - n
		w.older[age], f.layers = generation{f.layers[rest:], h.Refreshed[age]}, f.layers[:rest:rest]
	}
	return len(f.layers) <= f.maxLayers() && w.lane < generations && w.validPeriod(w.period)
}

func (w *window) validPeriod(period uint64) bool { return period <= uint64(maxTime/w.half()) }

// Apply implements [Filter].
func (f *Bloom) Apply(b *Batch, changes []byte) error {
	return eachRun(changes, func(op changeOp, index int, body []byte) error {
		var n uint64
		switch w, held := f.window, index < len(f.layers); {
		case op == opBloomAdd && held && len(body)%8 == 0:
			return f.layers[index].replay(b, body)
		case op == opBloomGrow && index == len(f.layers) && index < f.maxLayers():
			var plan layerHeader
			var rounds, probes uint64
			ok := readFields(body, &plan.Capacity, &plan.Lines, &rounds, &probes)
			plan.Rounds, plan.Probes = uint8(rounds), uint8(probes)
			if ok && plan.valid() {
				return f.addLayer(plan)
			}
		case op == opBloomLines && held && f.layers[index].replayLines(body):
			return nil
		case op == opBloomCount && held && readFields(body, &n) && n <= f.layers[index].capacity:
			f.layers[index].count = n
			return nil
		case op == opBloomRotate && w != nil && readFields(body, &n) && n > w.period && w.validPeriod(n):
			return f.rotate(n)
		case op == opBloomRefreshed && w != nil && index < len(w.older) && readFields(body, &w.older[index].refreshed):
			return nil
		}
		return malformed("change does not fit the Bloom filter")
	})
}

func (l *layer) replayLines(body []byte) bool {
	if len(body)%lineBytes != 8 {
		return false
	}
	first, lines := le.Uint64(body), body[8:]
	if first > l.lines || uint64(len(lines))/lineBytes > l.lines-first {
		return false
	}
	for offset := first * lineBytes; len(lines) > 0; offset, lines = offset+lineBytes, lines[lineBytes:] {
		l.setLine(offset, (*[lineBytes]byte)(lines))
	}
	return true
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

// eachStored visits the layers with the numbers of their arrays. Where one
// generation has fewer layers than another, the numbers between are empty arrays.
func (f *Bloom) eachStored(visit func(array int, l *layer)) {
	for age, layers := range f.stacks() {
		for i := range layers {
			visit(f.arrayIndex(age, i), &layers[i])
		}
	}
}

func (f *Bloom) arrayCount() (n int) {
	f.eachStored(func(array int, _ *layer) { n = max(n, array+1) })
	return n
}

func (f *Bloom) arrays() []*array {
	arrays := make([]*array, f.arrayCount())
	f.eachStored(func(i int, l *layer) { arrays[i] = &l.bits })
	for i := range arrays {
		if arrays[i] == nil {
			arrays[i] = new(array)
		}
	}
	return arrays
}

func (f *Bloom) blueprint() blueprint {
	sizes := make([]uint64, f.arrayCount())
	f.eachStored(func(i int, l *layer) { sizes[i] = l.bytes() })
	return blueprint{f, sizes}
}

func (f *Bloom) takeDiscarded(again bool) []int {
	if f.window == nil {
		return nil
	}
	return f.window.takeDiscarded(again)
}

// Any bits are a valid Bloom filter.
func (f *Bloom) check() error { return nil }
