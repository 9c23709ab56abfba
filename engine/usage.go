package engine

import "github.com/ffkv/ffkv/filters"

// RefusedInserts counts the items that filters have refused since the engine was opened.
func (e *Engine) RefusedInserts() uint64 { return e.refused.Load() }

func (tx *Tx) countRefused(outcomes []filters.Outcome) {
	if tx.Refusal() == nil {
		return
	}
	var n uint64
	for _, outcome := range outcomes {
		if outcome == filters.Refused {
			n++
		}
	}
	tx.engine.refused.Add(n)
}

// LogBytes returns how much has been logged since the directory was made, and how
// much of it a start would replay.
func (e *Engine) LogBytes() (total, unsaved uint64) {
	if e.disk == nil {
		return 0, 0
	}
	return uint64(e.disk.log.End()), e.disk.unsaved()
}

// FiltersNearLimit visits each filter of which [filters.Filter.NearLimit] holds. It looks
// at every key in memory, and locks few at a time. visit must not call the engine.
func (e *Engine) FiltersNearLimit(visit func(KeyName)) (err error) {
	const keysPerLock = 32
	s := e.ownSession()
	look := func(name []byte, kind Kind) {
		if !kind.isFilter() {
			return
		}
		if f, err := s.tx.filter(name, filters.Kind(kind)); err == nil && f.NearLimit(&s.tx.batch, e.opts.MaxFilterBytes) {
			visit(s.keyName(name))
		}
	}
	for ; s.tx.db < Databases && err == nil; s.tx.db++ {
		for cursor, more := uint64(0), s.tx.census(s.tx.db).Keys > 0; more; more = cursor != 0 && err == nil {
			cursor, err = s.scan(cursor, keysPerLock, look, false)
		}
	}
	return err
}
