package filters

import "math"

// probeWidth is how many items probe takes at a time.
const probeWidth = 4

// roots is the part of locating a chunk's items that is the same in all tables of a filter. Working it out once more than
// halves the time to search a table. The first bucket's ladder needs no steps here, since they are the item's hash.
type roots struct {
	core, extension, bucketBase, offsetBase, offsetSteps [chunkSize]uint64
}

// finder finds the n items of a chunk in one table of a filter after another.
type finder struct {
	*Batch
	n      int
	rooted bool
}

// in is [table.present].
func (s *finder) in(t *table, items itemSet) itemSet {
	if !canProbe || s.n < probeWidth || t.overflow.stashed > 0 || t.bucketSize > t.lanes || t.width > 32 || t.buckets > math.MaxUint32 {
		return t.present(s.Batch, items)
	}
	if !s.rooted {
		s.takeRoots(t)
	}
	return items &^ itemSet(probe(t, s.roots, &s.hashes, s.padded()))
}

// padded includes some hashes of earlier chunks. They too lie within any table.
func (s *finder) padded() int { return (s.n + probeWidth - 1) / probeWidth * probeWidth }

func (s *finder) takeRoots(t *table) {
	if s.rooted = true; s.roots == nil {
		s.roots = new(roots)
	}
	r := s.roots
	for i, hash := range s.hashes[:s.padded()] {
		core, extension := t.coreOf(hash)
		offset := t.offsetOf(core)
		r.core[i], r.extension[i], r.bucketBase[i], r.offsetBase[i], r.offsetSteps[i] = core, extension, t.bucketOf(hash).base, offset.base, offset.steps
	}
}
