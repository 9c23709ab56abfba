package filters

// searchBelowCapacity is how many buckets a search may visit while its table
// holds less than its capacity, whatever the filter's own setting.
const searchBelowCapacity = 2048

// searchNode is a full bucket that the search has reached.
type searchNode struct {
	bucket uint64
	// The fingerprint in slot, which lies in node parent, can move here.
	slot   uint64
	parent int // -1 for the new item's own buckets
}

// seat puts a fingerprint in a slot, moving others to their alternate buckets
// if need be. It changes nothing unless it succeeds.
func (t *table) seat(b *Batch, s spot, maxVisits int) bool {
	if t.entries() >= t.slotCount() {
		return false // The error rate allows for one entry per slot, the stash included.
	}
	// Filling the emptier bucket puts off the day when both are full.
	bucket := s.bucket
	if t.countIn(s.other, 0) > t.countIn(s.bucket, 0) {
		bucket = s.other
	}
	slot, ok := t.find(bucket, 0)
	if !ok {
		if t.entries() < t.capacity {
			maxVisits = max(maxVisits, searchBelowCapacity)
		}
		slot, ok = t.makeRoom(b, s, maxVisits)
	}
	if ok {
		t.write(b, slot, s.fingerprint)
	}
	return ok
}

// makeRoom searches breadth first for a chain of moves that ends in a free
// slot, makes them, and returns the slot of s that may now be overwritten.
// The first chain found is a shortest one, so it passes no bucket twice.
func (t *table) makeRoom(b *Batch, s spot, maxVisits int) (slot uint64, ok bool) {
	b.search = append(b.search[:0], searchNode{bucket: s.bucket, parent: -1}, searchNode{bucket: s.other, parent: -1})
	for at := 0; ; at++ {
		bucket := b.search[at].bucket
		for slot := bucket * t.bucketSize; slot < (bucket+1)*t.bucketSize; slot++ {
			node := searchNode{t.alternate(bucket, t.get(slot)), slot, at}
			if free, ok := t.find(node.bucket, 0); ok {
				for ; node.parent >= 0; node = b.search[node.parent] {
					t.write(b, free, t.get(node.slot))
					free = node.slot
				}
				return free, true
			}
			if maxVisits--; maxVisits == 0 {
				return 0, false
			}
			b.search = append(b.search, node)
		}
	}
}
