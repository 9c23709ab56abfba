package filters

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// Why Bloom filters cannot be merged.
var (
	ErrUnlike   = errors.New("the filters must have the same seed and shape")
	ErrWindowed = errors.New("it has a window")
	ErrOverfull = errors.New("the union would break the error rate")
)

// Union collects Bloom filters to merge, none of which may change until
// [Union.Store] has returned. The zero value is empty.
type Union struct {
	parts  []*Bloom
	widest *Bloom // the part with the most layers
	counts []uint64
}

// Include adds a filter to the union, or says how it differs from the others.
func (u *Union) Include(f *Bloom) error {
	if f.window != nil {
		return ErrWindowed
	}
	if u.widest != nil {
		if difference := f.differenceFrom(u.widest); difference != "" {
			return fmt.Errorf("%w, but its %s", ErrUnlike, difference)
		}
	}
	if u.widest == nil || len(f.layers) > len(u.widest.layers) {
		u.widest = f
	}
	u.parts = append(u.parts, f)
	return nil
}

func (f *Bloom) differenceFrom(other *Bloom) string {
	switch mine, theirs := f.layers[0].capacity, other.layers[0].capacity; {
	case f.seed != other.seed:
		return fmt.Sprintf("seed is %d, not %d (reserve them with one SEED)", f.seed, other.seed)
	case f.rate != other.rate:
		return fmt.Sprintf("error rate is %g, not %g", f.rate, other.rate)
	case f.expansion != other.expansion:
		return fmt.Sprintf("expansion is %d, not %d", f.expansion, other.expansion)
	case mine != theirs:
		return fmt.Sprintf("capacity is %d, not %d", mine, theirs)
	}
	for i := range min(len(f.layers), len(other.layers)) {
		if f.layers[i].shape() != other.layers[i].shape() {
			return fmt.Sprintf("sub-filter %d has another size", i+1)
		}
	}
	return ""
}

// Check reads the filters, and says whether their union keeps the error rate,
// now and after any growth.
func (u *Union) Check() error {
	if len(u.parts) == 0 {
		return errors.New("there is no filter to merge")
	}
	u.counts = make([]uint64, len(u.widest.layers))
	for i := range u.counts {
		var err error
		if u.counts[i], err = countUnion(u.layersAt(i), u.widest.layerRate(i)); err != nil {
			return err
		}
	}
	return nil
}

func (u *Union) layersAt(i int) (layers []*layer) {
	for _, f := range u.parts {
		if i < len(f.layers) {
			layers = append(layers, &f.layers[i])
		}
	}
	return layers
}

// countUnion is how many items the union of some layers counts. Items that
// they share count once, so it goes by the bits.
func countUnion(layers []*layer, rate float64) (uint64, error) {
	fullest, total := layers[0], uint64(0)
	for _, l := range layers {
		if total += l.count; l.count > fullest.count {
			fullest = l
		}
	}
	var c census
	var larger bool
	eachUnionPage(layers, func(page int, union []byte) {
		c.add(union)
		larger = larger || !bytes.Equal(union, pageOf(fullest.bits.data, page))
	})
	if !larger {
		return fullest.count, nil
	}
	count := uint64(min(max(c.count(fullest), float64(fullest.count)), float64(total)))
	if total > fullest.capacity && c.rate(fullest) > rate {
		return 0, fmt.Errorf("%w: it has about %d items for a sub-filter of capacity %d (reserve each filter for the whole union)",
			ErrOverfull, count, fullest.capacity)
	}
	return min(count, fullest.capacity), nil
}

func eachUnionPage(layers []*layer, visit func(page int, union []byte)) {
	var buf [PageSize]byte
	for page := range pageCount(layers[0].bits.data) {
		union := buf[:copy(buf[:], pageOf(layers[0].bits.data, page))]
		for _, l := range layers[1:] {
			for dst, src := union, pageOf(l.bits.data, page); len(dst) >= 8 && len(src) >= 8; dst, src = dst[8:], src[8:] {
				le.PutUint64(dst, le.Uint64(dst)|le.Uint64(src))
			}
		}
		visit(page, union)
	}
}

// Bytes is the size of the union's arrays.
func (u *Union) Bytes() uint64 { return u.widest.Bytes() }

// NewEmpty makes a filter that the union can be stored in, if that fits limit.
func (u *Union) NewEmpty(limit uint64) (*Bloom, error) {
	like := u.widest
	if err := checkSize(float64(like.Bytes()), limit); err != nil {
		return nil, err
	}
	f := &Bloom{seed: like.seed, rate: like.rate, expansion: like.expansion}
	f.layers = []layer{like.layers[0].shape().layer()}
	return f.allocated()
}

// Store makes f, which was included or comes from NewEmpty, the checked union.
// After an error, f holds the items that it held.
func (u *Union) Store(b *Batch, f *Bloom, limit uint64) error {
	b.begin(0)
	if missing := u.widest.layers[len(f.layers):]; len(missing) > 0 {
		if err := checkSize(float64(u.widest.Bytes()), limit); err != nil {
			return err
		}
		for i := range missing {
			if err := f.writeLayer(b, missing[i].shape()); err != nil {
				return err
			}
		}
	}
	for i, count := range u.counts {
		f.layers[i].store(b, i, u.layersAt(i), count)
	}
	return nil
}

// store makes layer index the union of parts, and logs each stretch of lines that changes.
func (l *layer) store(b *Batch, index int, parts []*layer, count uint64) {
	const none = ^uint64(0)
	next := none // the offset that would continue the open stretch
	eachUnionPage(parts, func(page int, union []byte) {
		for offset := uint64(page) * PageSize; len(union) > 0; offset, union = offset+lineBytes, union[lineBytes:] {
			line := (*[lineBytes]byte)(union)
			if *line == *l.line(offset) {
				continue
			}
			if next == none {
				// A stretch of one line takes a quarter more. Growing by steps would cost more than the merge.
				b.changes = slices.Grow(b.changes, int(min(l.lines, count*uint64(l.rounds))*lineBytes*5/4))
			}
			if offset != next {
				b.endRun()
				b.run(opBloomLines, index)
				b.changes = le.AppendUint64(b.changes, offset/lineBytes)
			}
			l.setLine(offset, line)
			b.changes, next = append(b.changes, line[:]...), offset+lineBytes
		}
	})
	if l.count != count {
		l.count = count
		b.single(opBloomCount, index, count)
	}
}

func (l *layer) setLine(offset uint64, line *[lineBytes]byte) {
	l.bits.touch(offset)
	*l.line(offset) = *line
}
