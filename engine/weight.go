package engine

import (
	"math"
	"unsafe"

	"github.com/ffkv/ffkv/engine/memory"
)

const (
	// keyOverhead is about what a key takes beyond its name and its value.
	keyOverhead = int(unsafe.Sizeof(object{})) + tableSlotBytes
	// filterOverhead is about what a filter takes beyond its arrays.
	filterOverhead = 256
	weightUnit     = 16
)

// weight leaves out the arrays of a filter's body, which count themselves.
func (o *object) weight() uint64 {
	switch {
	case o.kind == None:
		return 0
	case o.kind.isFilter() && o.body != nil:
		return uint64(keyOverhead + cap(o.data) + filterOverhead)
	}
	return o.resident()
}

// weigh comes after every change to a key.
func (tx *Tx) weigh(s *space, o *object) {
	units := uint32(min((o.weight()+weightUnit-1)/weightUnit, math.MaxUint32))
	if units != o.weighed && tx.governed {
		grown := (int64(units) - int64(o.weighed)) * weightUnit
		o.weighed, s.weight = units, s.weight+grown
		tx.engine.memory.Add(memory.Data, grown)
		tx.noteUnsaved(o, int(max(grown, 0)))
	}
}

// noteUnsaved counts memory that hybrid storage gets back with the next checkpoint.
func (tx *Tx) noteUnsaved(o *object, bytes int) {
	if tx.engine.tier != nil && !o.kind.isFilter() {
		tx.unsaved += int64(bytes)
	}
}

// weighAll is for the keys that an engine starts with.
func (tx *Tx) weighAll() {
	for i := range shardCount {
		for _, s := range tx.shard(i).spaces {
			if s != nil {
				warmedPage(&s.keys, 0, math.MaxInt, warmObjects, func(o *object) { tx.weigh(s, o) })
			}
		}
	}
}
