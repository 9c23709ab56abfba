package store

import (
	"cmp"
	"math"
	"slices"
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

// HideMark reports whether the checkpoint's position is lost.
func (h *Holes) HideMark() bool { return h.reader.guessing }

// HideName reports whether the checkpoint may hold a key that the loader was not told of.
func (h *Holes) HideName(db int, hash uint64, name []byte) bool {
	return h.HiddenShare(db) > 0 && h.reader.hidesNames(db, hash, hash, name)
}

func (r *reader) hidesNames(db int, from, to uint64, name []byte) bool {
	in := r.mark.Space(db)
	return slices.ContainsFunc([]Class{Filters, Exact}, func(c Class) bool {
		return r.hides(span{in.appendKey(nil, c.names(), from, name), after(in.appendKey(nil, c.names(), to, name))})
	})
}

// HiddenShare is what part of a database's names are hidden, from 0 to 1. It is 0 only if
// none are, and a rough guess if the mark is hidden too.
func (h *Holes) HiddenShare(db int) float64 {
	const sliceBits = 12
	r, hidden := h.reader, 0
	if r.mark == nil || r.holes == nil {
		return 0
	}
	if keys := r.mark.Census[db].Keys; !r.guessing {
		return float64(max(0, keys-r.named[db])) / float64(max(1, keys))
	}
	for i := range uint64(1 << sliceBits) {
		if start := i << (64 - sliceBits); r.hidesNames(db, start, start|math.MaxUint64>>sliceBits, nil) {
			hidden++
		}
	}
	return float64(hidden) / (1 << sliceBits)
}
