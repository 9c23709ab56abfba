package store

import (
	"cmp"
	"math"
)

// Holes is what damage hides of a checkpoint.
type Holes struct {
	// Damage has an error for each file that is damaged, which need not hide anything.
	Damage []error
	reader *reader
}

// Salvage is [Load] for a store with damaged tables. It calls lost, and not the
// loader, for a key whose body is not whole, and passes on any parts of such
// bodies that it can read. If the mark is hidden, the loader gets keys without one.
func Salvage(o Options, loader Loader, lost func(db int, name []byte)) (*Holes, error) {
	r := &reader{loader: loader, lost: lost}
	found := &Holes{reader: r}
	_, torn := checkManifest(o)
	if err := cmp.Or(torn, readStopped(o, false, func(*stopped) error { return nil })); err != nil {
		found.Damage = []error{err}
	}
	o.FS = essentials{o.FS}
	return found, readStopped(o, true, func(s *stopped) error {
		if r.holes = s.findHoles(); r.holes != nil {
			r.holes = s.widen(r.holes)
		}
		if r.guessing = r.hides(span{markKey, after(markKey)}); r.guessing {
			r.mark = &Mark{NextID: math.MaxUint64}
		}
		for _, h := range r.holes {
			if found.Damage = append(found.Damage, h.damage); r.guessing {
				r.guessGeneration(h.start)
			}
		}
		return s.load(r)
	})
}

func (r *reader) guessGeneration(key []byte) {
	if len(key) >= sectionSize && key[0] == prefixSpace && key[1] < Databases {
		r.mark.Generations[key[1]] = be.Uint64(key[2:])
	}
}

func (r *reader) body(db int, id uint64) span {
	return span{r.mark.appendKey(nil, db, sectionBodies, id, nil), r.mark.appendKey(nil, db, sectionBodies, id+1, nil)}
}

// HideMark reports whether the checkpoint's position is lost.
func (h *Holes) HideMark() bool { return h.reader.guessing }

// HideName reports whether the checkpoint may hold a key that the loader was not told of.
func (h *Holes) HideName(db int, hash uint64, name []byte) bool {
	if h.reader.mark == nil || h.reader.holes == nil {
		return false
	}
	key := h.reader.mark.appendKey(nil, db, sectionNames, hash, name)
	return h.reader.hides(span{key, after(key)})
}

// HiddenShare is about what part of a database's names are hidden, from 0 to 1.
// It is 0 only if none are.
func (h *Holes) HiddenShare(db int) float64 {
	const sliceBits = 12
	hidden := 0
	for i := uint64(0); i < 1<<sliceBits && h.reader.mark != nil && h.reader.holes != nil; i++ {
		start := i << (64 - sliceBits)
		if h.reader.hides(span{h.reader.mark.appendKey(nil, db, sectionNames, start, nil), h.reader.mark.appendKey(nil, db, sectionNames, start|math.MaxUint64>>sliceBits, nil)}) {
			hidden++
		}
	}
	return float64(hidden) / (1 << sliceBits)
}
