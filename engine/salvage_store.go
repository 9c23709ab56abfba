package engine

import (
	"encoding/binary"
	"errors"

	"github.com/ffkv/ffkv/snapshot/store"
	"github.com/ffkv/ffkv/wal"
)

// readStore returns where the log takes over.
func (s *salvager) readStore(dir layout) (from wal.Position, err error) {
	start, startErr := wal.Start(dir.log)
	if startErr == nil && start == 0 {
		if damage := store.Verify(dir.store); damage != nil {
			s.loss.Damage = append(s.loss.Damage, damage)
			return 0, nil // The log has everything.
		}
	}
	loader := &wholeBodies{restorer: newRestorer(&s.replay.tx), kinds: map[uint64]Kind{}}
	s.holes, err = store.Salvage(dir.store, loader, func(db int, name []byte) { s.unknown[KeyName{db, string(name)}] = true })
	switch s.loss.Damage = s.holes.Damage; {
	case err != nil:
		return 0, errors.Join(errors.New("the checkpoint cannot be read at all, so nothing can be salvaged; restore a backup"), err)
	case loader.mark != nil:
		return wal.Position(loader.mark.Position), nil
	case s.holes.HideMark():
		s.loss.Unplaced = true
		return start, nil
	}
	return 0, nil
}

// wholeBodies drops the parts of bodies whose keys are lost. Without the mark,
// it also does without the checkpoint's seed.
type wholeBodies struct {
	*restorer
	kinds map[uint64]Kind
}

func (w *wholeBodies) Key(db int, k store.Key) error {
	if k.Body != 0 {
		w.kinds[k.Body] = Kind(k.Kind)
	}
	if w.mark == nil {
		k.Hash = w.tx.engine.seed.hash(k.Name)
	}
	return w.restorer.Key(db, k)
}

func (w *wholeBodies) Part(id uint64, part, value []byte) error {
	switch kind := w.kinds[id]; {
	case kind == None:
		return nil
	case w.mark == nil && (kind == Hash || kind == Set) && len(part) >= 8:
		part = append(binary.BigEndian.AppendUint64(nil, w.tx.engine.seed.hash(part[8:])), part[8:]...)
	}
	return w.restorer.Part(id, part, value)
}
