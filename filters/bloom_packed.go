package filters

import (
	"bytes"
	"math"
)

// The packed form has these fields, and then the bits.
const (
	packedSeed, packedRate, packedExpansion = 0, 8, 16
	packedCapacity, packedCount             = 18, 20
	packedRounds, packedProbes              = 22, 23
	packedRefused, packedHeaderSize         = 24, 32
)

// maxPackedLines is where rounding to the allocator's sizes starts to cost what packing saves.
const maxPackedLines = 16

// PackedSize is the length of a filter's packed form, or 0 if it has none. A small Bloom
// filter has one until it grows, unless it has a window.
func PackedSize(f Filter) int {
	if f, ok := f.(*Bloom); ok && f.window == nil && len(f.layers) == 1 && f.layers[0].lines <= maxPackedLines {
		return packedHeaderSize + int(f.layers[0].bytes())
	}
	return 0
}

// Pack fills dst, which has the [PackedSize]. That is all of the filter, with no
// pointers and less than half the overhead, for those who keep filters by the million.
func (f *Bloom) Pack(dst []byte) {
	l := f.newest()
	le.PutUint64(dst[packedSeed:], f.seed)
	le.PutUint64(dst[packedRate:], math.Float64bits(f.rate))
	le.PutUint16(dst[packedExpansion:], f.expansion)
	le.PutUint16(dst[packedCapacity:], uint16(l.capacity))
	dst[packedRounds], dst[packedProbes] = l.rounds, l.probes
	f.packCounters(dst)
	copy(dst[packedHeaderSize:], l.bits.data)
}

func (f *Bloom) packCounters(dst []byte) {
	le.PutUint16(dst[packedCount:], uint16(f.newest().count))
	le.PutUint64(dst[packedRefused:], f.refused)
}

// ForgetRefusals is for a packed form that has been copied or loaded, as [Stats.Refused] says.
func ForgetRefusals(packed []byte) { le.PutUint64(packed[packedRefused:], 0) }

// CheckPacked is for a packed form that this process did not make.
func CheckPacked(packed []byte) error {
	if len(packed) <= packedHeaderSize || (len(packed)-packedHeaderSize)%lineBytes != 0 {
		return malformed("packed filter has the wrong length")
	}
	f := new(Packed).Open(packed)
	if PackedSize(f) == 0 || !f.validParameters() || !f.newest().header().valid() {
		return malformed("packed filter is out of range")
	}
	return nil
}

// Packed lets one packed filter at a time be used in place. The zero value is ready.
type Packed struct {
	bloom  Bloom
	layers [1]layer
	bytes  []byte
	blank  []byte // the bits of a filter from New
}

// Open returns a filter whose bits are those of packed, until p is next used. It needs no Release. Close comes after a write.
func (p *Packed) Open(packed []byte) *Bloom {
	bits := packed[packedHeaderSize:]
	p.bytes, p.layers[0] = packed, layer{
		bits: array{data: bits}, lines: uint64(len(bits) / lineBytes),
		capacity: uint64(le.Uint16(packed[packedCapacity:])), count: uint64(le.Uint16(packed[packedCount:])),
		rounds: packed[packedRounds], probes: packed[packedProbes],
	}
	p.bloom = Bloom{
		layers: p.layers[:], seed: le.Uint64(packed[packedSeed:]), rate: math.Float64frombits(le.Uint64(packed[packedRate:])),
		expansion: le.Uint16(packed[packedExpansion:]), refused: le.Uint64(packed[packedRefused:]), borrowed: true,
	}
	return &p.bloom
}

// Close brings the packed form up to date, and returns nil. If the filter no longer has one, Close
// returns it with memory of its own, all of which counts as changed.
func (p *Packed) Close() (unpacked *Bloom) {
	if PackedSize(&p.bloom) > 0 {
		p.bloom.packCounters(p.bytes)
		return nil
	}
	unpacked = p.detach()
	first := &unpacked.layers[0].bits
	first.data = bytes.Clone(first.data)
	heldBytes.Add(int64(len(first.data)))
	return unpacked
}

// detach returns the filter with none of p's memory.
func (p *Packed) detach() *Bloom {
	f := p.bloom
	f.layers, f.borrowed, p.bloom = append([]layer(nil), f.layers...), false, Bloom{}
	return &f
}

// New is [NewBloom], but a filter that has a packed form takes no memory, and is only for Pack before p is next used.
func (p *Packed) New(params BloomParams, limit uint64) (*Bloom, error) {
	f := &p.bloom
	if err := params.outlineIn(f, p.layers[:0], limit); err != nil {
		return nil, err
	}
	if PackedSize(f) == 0 {
		return p.detach().allocated()
	}
	p.blank = append(p.blank[:0], make([]byte, f.newest().bytes())...)
	f.newest().bits, f.borrowed = array{data: p.blank}, true
	return f, nil
}
