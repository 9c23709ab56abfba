package engine

import (
	"errors"
	"slices"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/filters"
)

// keysPerInstall bounds how long an import holds its locks.
const keysPerInstall = 512

// ErrNoImport is the error of going on with an import that is not open.
var ErrNoImport = errors.New("no import is open: one ends with an error or its connection, or when it is done or idle; start again")

// ImportMode says what becomes of the keys that are there already.
type ImportMode uint8

const (
	// KeepExisting leaves them alone. Each new key appears whole, soon after it has come.
	KeepExisting ImportMode = iota
	// Replace also swaps those that differ, each with its deadline as one change.
	Replace
	// Restore allows none, and no size limit applies. Until its last page, every Run
	// fails with [ErrRestoring]. If it ends sooner, even by a crash, its keys are removed.
	Restore
)

// ImportOptions configures an import.
type ImportOptions struct {
	Mode ImportMode
	// DB takes every key, in place of the database that it came from.
	DB *int
}

// ImportReport says what became of the keys that a page completed.
type ImportReport struct {
	// Identical keys were there already, with the same digest and deadline.
	Copied, Identical, Expired int
	// Conflicts were there with another value or deadline, which they keep.
	Conflicts []KeyName
}

// importer is a backup on its way in.
type importer struct {
	ImportOptions
	*keyDecoder
	session   *Session
	restoring bool
	parked    [][]byte // the names of its keys backstage
}

func (in *importer) free() {
	in.keyDecoder.free()
	in.session.tx.engine.abandon(in.restoring, in.parked)
	in.restoring, in.parked = false, nil
}

// StartImport gets ready for the pages of a backup, in place of the session's last import.
func (s *Session) StartImport(opts ImportOptions) (err error) {
	e, limit := s.tx.engine, s.tx.engine.opts.MaxFilterBytes
	e.imports.cancel(s.id)
	if opts.DB != nil && !validDatabase(*opts.DB) {
		return ErrNoDatabase
	}
	in := &importer{ImportOptions: opts, session: s}
	if opts.Mode == Restore {
		if err := s.beginRestore(); err != nil {
			return err
		}
		in.restoring, limit = true, filters.NoLimit
	}
	in.keyDecoder = e.newKeyDecoder(limit, in.spiller())
	return e.imports.start(s.id, 0, in)
}

// ImportPage takes the next page in binary form. An error ends the import.
// After the last page, Wait syncs.
func (s *Session) ImportPage(page []byte) (report ImportReport, err error) {
	e := s.tx.engine
	e.importing.RLock()
	defer e.importing.RUnlock()
	err, over := ErrNoImport, false
	e.imports.use(s.id, func(in *importer) bool {
		defer func(own bool) { s.own = own }(s.own)
		s.own = in.restoring
		before := s.position
		if err = in.add(page); err == nil {
			err = in.importKeys(&report)
		}
		if err == nil && in.whole && in.restoring {
			err = s.endRestore()
			in.restoring = err != nil
		} else if in.restoring {
			s.position = before // Nothing is promised before the last page, so nothing has to be waited for.
		}
		over, s.mustSync = err != nil || in.whole, s.mustSync || in.whole
		return false
	})
	if over {
		e.imports.cancel(s.id)
	}
	return report, err
}

// importKeys takes the keys that a page has completed.
func (in *importer) importKeys(report *ImportReport) error {
	s, all := in.session, in.take()
	defer all.release()
	var weight int64
	for i, k := range all {
		if weight += int64(k.o.weight()); in.DB != nil {
			all[i].db = *in.DB
		}
	}
	if err := s.tx.engine.memory.Check(memory.Data, weight); err != nil {
		return err
	}
	for batch := range slices.Chunk(all, keysPerInstall) {
		if err := in.merge(batch, report); err != nil {
			return err
		}
	}
	return nil
}

// merge installs the keys that are new, or that differ and may be replaced.
func (in *importer) merge(batch looseKeys, report *ImportReport) error {
	s, now := in.session, timeOf(in.session.tx.engine.opts.Clock())
	keys, names, prefetch := make(looseKeys, 0, len(batch)), batch.names(), s.prefetchIn
	defer func() { keys.release() }()
	if in.restoring { // The store has none of them.
		prefetch = s.warmIn
	}
	for i, k := range batch {
		if i%PrefetchKeys == 0 {
			prefetch(k.db, Write, names[i:], nil)
		}
		wanted, err := in.wants(k, now, report)
		if err == nil && k.spilled != nil {
			err = in.unpark(k, wanted, report)
		} else if wanted {
			keys, batch[i].o = append(keys, k), nil
		}
		if err != nil {
			return err
		}
	}
	if len(keys) == 0 {
		return nil
	}
	err := s.install(keys, func(tx *Tx, at *spot) error {
		if in.Mode == Replace {
			tx.delete(at)
		}
		return nil
	})
	for i := 0; i < len(keys) && err == nil; i++ {
		report.count(keys[i], keys[i].o == nil)
	}
	return err
}

func (r *ImportReport) count(k looseKey, copied bool) {
	if copied {
		r.Copied++
	} else {
		r.Conflicts = append(r.Conflicts, k.name())
	}
}

// wants reports on a key that it does not want.
func (in *importer) wants(k looseKey, now Time, report *ImportReport) (bool, error) {
	if k.deadline != Never && k.deadline <= now {
		report.Expired++
		return false, nil
	} else if in.restoring {
		return true, nil
	}
	switch exists, identical, err := in.session.compare(k); {
	case err != nil:
		return false, err
	case identical:
		report.Identical++
	case exists && in.Mode != Replace:
		report.count(k, false)
	default:
		return true, nil
	}
	return false, nil
}

// compare reads the value that is there after it has let go of the key.
func (s *Session) compare(k looseKey) (exists, identical bool, err error) {
	var there image
	var pinned *pin
	defer func() { pinned.release() }()
	defer catch(&err)
	err = s.runIn(k.db, Freeze, [][]byte{k.o.name()}, func(tx *Tx) error {
		o := tx.find(k.o.name()).o
		if exists = o != nil; exists && o.kind == k.o.kind && o.deadline == k.deadline {
			if o.body != nil {
				pinned = tx.engine.pin()
			}
			there = o.image(tx.engine.shelfOf(k.db, pinned))
		}
		return nil
	})
	if there.value == nil {
		return exists, false, err
	}
	defer there.value.release()
	return true, there.value.digest() == k.digest, nil
}
