package engine

import (
	"bytes"
	"errors"
	"sync"
)

// Why a restore is refused, and why others are meanwhile.
var (
	ErrNotEmpty  = errors.New("a backup is restored only where there are no keys at all")
	ErrRestoring = errors.New("a backup is being restored")
)

// restoreMarker is a key backstage for as long as the other keys are an unfinished restore.
var restoreMarker = []byte("restore")

// Restoring reports whether Runs fail with [ErrRestoring].
func (e *Engine) Restoring() bool { return e.restoring.Load() }

func (s *Session) beginRestore() error {
	return s.runBackstage(Write, func(tx *Tx) error {
		if tx.engine.Len() > 0 {
			return ErrNotEmpty
		}
		err := tx.Set(restoreMarker, nil, Never)
		tx.engine.restoring.Store(err == nil)
		return err
	})
}

func (s *Session) endRestore() error {
	return s.runBackstage(Write, func(tx *Tx) error {
		tx.Delete(restoreMarker)
		tx.engine.restoring.Store(false)
		return nil
	})
}

func (s *Session) runBackstage(access Access, fn func(tx *Tx) error) error {
	return s.selecting(backstage, func() error { return s.RunAll(access, fn) })
}

// abandoned is what imports have left behind. It stays only while the disk has no space to log its removal.
type abandoned struct {
	mu      sync.Mutex
	restore bool
	parked  [][]byte
}

// abandon must not be called within a Run.
func (e *Engine) abandon(restore bool, parked [][]byte) {
	if restore || len(parked) > 0 {
		e.abandoned.mu.Lock()
		e.abandoned.restore, e.abandoned.parked = e.abandoned.restore || restore, append(e.abandoned.parked, parked...)
		e.abandoned.mu.Unlock()
		_ = e.ownSession().dropAbandoned() // The sweeper tries again, or the next start.
	}
}

// abandonImports is for those that the last life of the engine did not finish.
func (s *Session) abandonImports() (err error) {
	e := s.tx.engine
	if e.counters.census(backstage).Keys == 0 {
		return nil
	}
	var parked [][]byte
	err = s.runBackstage(Freeze, func(tx *Tx) error {
		tx.Keys(func(name []byte, _ Kind) {
			if bytes.Equal(name, restoreMarker) {
				e.opts.Logger.Warn("a restore did not finish, so none of its keys count")
				e.restoring.Store(true)
			} else {
				parked = append(parked, name)
			}
		})
		return nil
	})
	if err == nil {
		e.abandon(e.Restoring(), parked)
	}
	return err
}

func (s *Session) dropAbandoned() (err error) {
	a := &s.tx.engine.abandoned
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.restore {
		err = s.runBackstage(Write, func(tx *Tx) error {
			for db := range Databases {
				tx.Flush(db)
			}
			return s.endRestore()
		})
		a.restore = err != nil
	}
	if len(a.parked) > 0 && err == nil {
		err = s.runIn(backstage, Write, a.parked, func(tx *Tx) error {
			for _, name := range a.parked {
				tx.Delete(name)
			}
			a.parked = nil
			return nil
		})
	}
	return err
}
