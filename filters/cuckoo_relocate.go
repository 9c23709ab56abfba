package filters

// searchBelowCapacity is how many buckets a search may visit while its table
// holds less than its capacity, whatever the filter's own setting.
const searchBelowCapacity = 2048

// searchAfterRefusal keeps a large batch from searching a full filter at length
// for every one of its items.
const searchAfterRefusal = 64

// searchAhead is how many buckets a search loads at once.
const searchAhead = 16

// cachedBytes is a size up to which a table stays near the processor.
const cachedBytes = 1 << 20

// searchNode is a full bucket that the search has reached.
type searchNode struct {
	bucket uint64
	// The fingerprint in slot, which lies in node parent, can move here.
	slot   uint64
	parent int // -1 for the new item's own buckets
}

// seat puts a fingerprint in the slot that survey found or, if it found none,
// in one freed by moving others. It changes nothing unless it succeeds.
func (t *table) seat(b *Batch, s site, maxVisits int) bool {
	if t.entries() >= t.slotCount() {
		return false // The error rate allows for one entry per slot, the stash included.
	}
	slot := s.vacancy
	if slot == noSlot {
		if t.entries() < t.capacity {
			maxVisits = max(maxVisits, searchBelowCapacity)
		} else if b.refusal != nil {
			maxVisits = min(maxVisits, searchAfterRefusal)
		}
		if slot = t.makeRoom(b, s.spot, maxVisits); slot == noSlot {
			return false
		}
	}
	t.write(b, slot, s.fingerprint)
	return true
}

// prefetchMoves loads where the search will look first, for those of
// items whose buckets are full. Their spots are in b.spots.
func (t *table) prefetchMoves(b *Batch, items itemSet) {
	if 2*t.filled < t.slotCount() || !t.prefetchesMoves() {
		return
	}
	var blocked itemSet
	for ; items != 0; items = items.rest() {
		i := items.first()
		s := b.spots[i]
		free := t.equalLanes(t.word(s.bucket*t.bucketBits), 0) | t.equalLanes(t.word(s.other*t.bucketBits), 0)
		blocked |= itemSet(1-nonZero(free)) << i
	}
	for ; blocked != 0; blocked = blocked.rest() {
		s := b.spots[blocked.first()]
		prefetch(t.slots.data, t.appendMoves(t.appendMoves(b.offsets[:0], s.bucket), s.other))
	}
}

func (t *table) prefetchesMoves() bool {
	return t.slots.size() >= cachedBytes && t.bucketSize <= t.lanes
}

// appendMoves adds the offsets of the buckets to which a full bucket's fingerprints can move.
func (t *table) appendMoves(offsets []uint64, bucket uint64) []uint64 {
	for i := range t.bucketSize {
		offsets = append(offsets, t.alternate(bucket, t.get(bucket*t.bucketSize+i))*t.bucketBits/8)
	}
	return offsets
}

// prefetchSearch loads where the search will look from its next few nodes, and returns how many those are.
func (t *table) prefetchSearch(b *Batch, nodes []searchNode) (n int) {
	offsets := b.offsets[:0]
	for ; n < len(nodes) && len(offsets) < searchAhead; n++ {
		offsets = t.appendMoves(offsets, nodes[n].bucket)
	}
	prefetch(t.slots.data, offsets)
	return n
}

// makeRoom searches breadth first for a chain of moves that ends in a free
// slot, makes them, and returns the slot of s that may now be overwritten,
// or noSlot.
// The first chain found is a shortest one, so it passes no bucket twice.
func (t *table) makeRoom(b *Batch, s spot, maxVisits int) uint64 {
	b.search = append(b.search[:0], searchNode{bucket: s.bucket, parent: -1}, searchNode{bucket: s.other, parent: -1})
	for at, loaded := 0, len(b.search); ; at++ {
		if at == loaded && t.prefetchesMoves() {
			loaded += t.prefetchSearch(b, b.search[at:])
		}
		bucket := b.search[at].bucket
		for slot := bucket * t.bucketSize; slot < (bucket+1)*t.bucketSize; slot++ {
			node := searchNode{t.alternate(bucket, t.get(slot)), slot, at}
			if free := t.find(node.bucket, 0); free != noSlot {
				for ; node.parent >= 0; node = b.search[node.parent] {
					t.move(b, node.slot, free)
					free = node.slot
				}
				return free
			}
			if maxVisits--; maxVisits == 0 {
				return noSlot
			}
			b.search = append(b.search, node)
		}
	}
}
