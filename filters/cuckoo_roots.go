package filters

import "math"

// probeWidth is how many items probe takes at a time.
const probeWidth = 4

// roots is what the spots of a chunk's items have in common in all tables of a filter, which share their base and the core of their
// fingerprints. The hash itself is the steps of the first bucket. With them, a table is searched in less than half the time.
type roots struct {
	core, extension, bucketBase, offsetBase, offsetSteps [chunkSize]uint64
}

// search finds the n items of a chunk in one table of a filter after another.
type search struct {
	*Batch
	n      int
	rooted bool
}

// in is [table.present].
func (s *search) in(t *table, items itemSet) itemSet {
	if !canProbe || s.n < probeWidth || t.overflow.stashed > 0 || t.bucketSize > t.lanes || t.width > 32 || t.buckets > math.MaxUint32 {
		return t.present(s.Batch, items)
	}
	if !s.rooted {
		s.takeRoots(t)
	}
	return items &^ itemSet(probe(t, s.roots, &s.hashes, s.padded()))
}

// padded includes some hashes of earlier chunks. They too lie within any table.
func (s *search) padded() int { return (s.n + probeWidth - 1) / probeWidth * probeWidth }

func (s *search) takeRoots(t *table) {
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
