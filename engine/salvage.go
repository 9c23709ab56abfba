package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// Loss is what a salvage had to leave behind. The zero value is nothing.
type Loss struct {
	// Damage is what was found, which need not have cost anything.
	Damage []error
	// Missing keys are left out, because a part of them is damaged.
	Missing []KeyName
	// HiddenShare is about what part of each database's keys are left out with
	// their names, from 0 to 1.
	HiddenShare [Databases]float64

	// Unplaced says that the checkpoint's position is lost. It may then be an old
	// one, so any key may lack changes, and the log cannot be applied.
	Unplaced bool

	// Log is what cannot be read, and Suspect the keys that its damaged bytes seem to name.
	Log     wal.Loss
	Suspect []KeyName
	// TornBytes is an unsynced tail of an otherwise sound log, which any start drops.
	TornBytes int64
	// Stranded counts the sound records that cannot be applied, since they follow damage.
	Stranded int
	// Stale keys, and Flushed databases, are those that they changed.
	Stale   []KeyName
	Flushed []int
}

// Salvage is [OpenCopy] for a damaged directory. The engine gets the keys that
// are whole in the checkpoint, as they were just before the first damage in the log.
func Salvage(opts Options) (*Engine, *Loss, error) {
	opts.Storage = Memory
	s := &salvager{unknown: map[KeyName]bool{}, stale: map[KeyName]bool{}, suspect: map[KeyName]bool{}}
	e, err := openStopped(opts, s.salvage)
	return e, &s.loss, err
}

type salvager struct {
	loss   Loss
	replay *applier
	holes  *store.Holes // nil where they do not matter
	// unknown says whether a key's value is, for those of which it has been settled. Unknown keys are absent.
	unknown map[KeyName]bool
	flushed [allDatabases]bool // since the checkpoint

	stale, suspect map[KeyName]bool
}

func (s *salvager) salvage(e *Engine, dir layout) error {
	s.replay = e.newApplier()
	defer s.replay.finish()
	from, err := s.readStore(dir)
	if err != nil {
		return err
	}
	stuck := s.loss.Unplaced
	apply := func(record []byte) error {
		if !stuck {
			err := s.apply(record)
			if stuck = err != nil; !stuck {
				return nil
			}
			s.loss.Damage = append(s.loss.Damage, err)
		}
		return s.strand(record)
	}
	if sound, damage := wal.Replay(dir.log, from, func([]byte) error { return nil }); damage == nil {
		s.loss.TornBytes = sound.TornBytes
		_, err = wal.Replay(dir.log, from, apply)
	} else {
		s.loss.Damage = append(s.loss.Damage, damage)
		s.loss.Log, err = wal.Salvage(dir.log, from, apply, s.strand, s.guess)
	}
	if s.loss.Stranded > 0 || len(s.loss.Log.Gaps) > 0 || s.loss.Log.EndIsMissing {
		s.replay.tx.Flush(backstage) // A restore may have finished beyond the damage, so its keys stay.
	}
	maps.DeleteFunc(s.unknown, func(_ KeyName, unknown bool) bool { return !unknown })
	maps.DeleteFunc(s.suspect, func(key KeyName, _ bool) bool { return s.stale[key] })
	s.loss.Missing, s.loss.Stale, s.loss.Suspect = sortedNames(s.unknown), sortedNames(s.stale), sortedNames(s.suspect)
	for db := 0; db < Databases && s.holes != nil; db++ {
		if !s.flushed[db] {
			s.loss.HiddenShare[db] = s.holes.HiddenShare(db)
		}
	}
	return err
}

func sortedNames(names map[KeyName]bool) []KeyName {
	maps.DeleteFunc(names, func(key KeyName, _ bool) bool { return key.DB == backstage })
	return slices.SortedFunc(maps.Keys(names), func(a, b KeyName) int { return cmp.Or(a.DB-b.DB, cmp.Compare(a.Name, b.Name)) })
}

// isUnknown also makes the key count as missing, now that its name is known.
func (s *salvager) isUnknown(key KeyName) bool {
	e, name := s.replay.tx.engine, []byte(key.Name)
	if _, settled := s.unknown[key]; !settled && s.holes != nil && !s.flushed[key.DB] && s.holes.HideName(key.DB, e.seed.hash(name), name) {
		// A hole among the names of one class says nothing of a key that the other has.
		s.unknown[key] = e.peek(key.DB, e.seed.hash(name), name) == nil
	}
	return s.unknown[key]
}

// apply skips what depends on an unknown value, which leaves its result unknown too.
func (s *salvager) apply(record []byte) error {
	return eachEntry(record, func(e entry) error {
		key, source := e.changes()
		switch e.op {
		case opStage:
		case opFlush:
			maps.DeleteFunc(s.unknown, func(key KeyName, _ bool) bool { return key.DB == e.db })
			s.flushed[e.db] = true
		case opInstall:
			return s.install(e)
		case opDelete, opCreate:
			if s.isUnknown(key) {
				if s.unknown[key] = false; e.op == opDelete {
					return nil
				}
			}
		default:
			unknown := s.isUnknown(source)
			if e.op == opRename && unknown {
				s.unknown[source] = false
			}
			if unknown || s.isUnknown(key) {
				if s.unknown[key] = unknown; unknown {
					return nil
				}
			}
		}
		return s.replay.applyEntry(e)
	})
}

// install leaves out the keys of which it is unknown whether their names were vacant.
func (s *salvager) install(e entry) error {
	keys, whole := s.replay.unstage(e)
	if !whole {
		return errBadRecord
	}
	for i, k := range keys {
		if !s.isUnknown(k.name()) {
			s.replay.tx.adopt(keys[i : i+1])
		}
	}
	keys.release()
	return nil
}

// strand notes which keys a record would have changed.
func (s *salvager) strand(record []byte) error {
	s.loss.Stranded++
	return eachEntry(record, func(e entry) error {
		switch key, source := e.changes(); e.op {
		case opStage:
		case opInstall:
			for _, name := range installedNames(e.body) {
				s.stale[name] = true
			}
		case opFlush:
			if e.db != backstage && !slices.Contains(s.loss.Flushed, e.db) {
				s.loss.Flushed = append(s.loss.Flushed, e.db)
			}
		case opRename:
			s.stale[key], s.stale[source] = true, true
		default:
			s.stale[key] = true
		}
		return nil
	})
}

// guess notes the keys of a record that may be damaged.
func (s *salvager) guess(record []byte) error {
	return eachEntry(record, func(e entry) error {
		switch key, _ := e.changes(); {
		case e.op < opCreate || e.op > opReplace:
			return errBadRecord
		case e.op != opStage && e.op != opInstall && e.op != opFlush:
			s.suspect[key] = true
		}
		return nil
	})
}
