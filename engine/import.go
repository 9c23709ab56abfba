package engine

import (
	"errors"
	"slices"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/filters"
)

// keysPerInstall bounds how long an import holds its locks.
const keysPerInstall = 512

// Why an import is refused.
var (
	ErrNoImport = errors.New("no import is open: one ends with an error or its connection, or when it is done or idle; start again")
	ErrNotEmpty = errors.New("a backup is restored only where there are no keys at all")
)

// ImportMode says what becomes of the keys that are there already.
type ImportMode uint8

const (
	// KeepExisting leaves them alone. Each new key appears whole, soon after it has come.
	KeepExisting ImportMode = iota
	// Replace also swaps those that differ, each with its deadline as one change.
	Replace
	// Restore allows none. All keys appear at once with the last page, and no size limit applies.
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
	memory *memory.Gauge
	// held is the weight of the first so many keys that wait for the last page.
	held    int64
	weighed int
}

// admit comes after a page, whose filters and keys the gauge then has.
func (in *importer) admit() error {
	var grown int64
	for ; in.weighed < len(in.keys); in.weighed++ {
		grown += int64(in.keys[in.weighed].o.weight())
	}
	in.held += grown
	in.memory.Add(memory.Data, grown)
	return in.memory.Check(memory.Data, 0)
}

func (in *importer) take() looseKeys {
	in.memory.Add(memory.Data, -in.held)
	in.held, in.weighed = 0, 0
	return in.keyDecoder.take()
}

func (in *importer) free() {
	in.take().release()
	in.keyDecoder.free()
}

// StartImport gets ready for the pages of a backup, in place of the session's last import.
func (s *Session) StartImport(opts ImportOptions) error {
	e, limit := s.tx.engine, s.tx.engine.opts.MaxFilterBytes
	e.imports.cancel(s.id)
	if opts.DB != nil && !validDatabase(*opts.DB) {
		return ErrNoDatabase
	}
	if opts.Mode == Restore {
		if limit = filters.NoLimit; e.Len() > 0 {
			return ErrNotEmpty
		}
	}
	return e.imports.start(s.id, 0, &importer{ImportOptions: opts, keyDecoder: e.newKeyDecoder(limit), memory: e.memory})
}

// ImportPage takes the next page in binary form. An error ends the import.
// After the last page, Wait syncs.
func (s *Session) ImportPage(page []byte) (report ImportReport, err error) {
	e := s.tx.engine
	e.importing.RLock()
	defer e.importing.RUnlock()
	err, over := ErrNoImport, false
	e.imports.use(s.id, func(in *importer) bool {
		if err = in.add(page); err == nil {
			err = in.admit()
		}
		if err == nil && (in.Mode != Restore || in.whole) {
			err = s.importKeys(in, &report)
		}
		over, s.mustSync = err != nil || in.whole, s.mustSync || in.whole
		return false
	})
	if over {
		e.imports.cancel(s.id)
	}
	return report, err
}

func (s *Session) importKeys(in *importer, report *ImportReport) (err error) {
	now := timeOf(s.tx.engine.opts.Clock())
	keys := slices.DeleteFunc(in.take(), func(k looseKey) bool {
		expired := k.deadline != Never && k.deadline <= now
		if expired {
			k.o.release()
			report.Expired++
		}
		return expired
	})
	for i := 0; i < len(keys) && in.DB != nil; i++ {
		keys[i].db = *in.DB
	}
	if in.Mode == Restore {
		return s.installAndReport(keys, nil, report, func(tx *Tx) error {
			if tx.engine.Len() > 0 {
				return ErrNotEmpty
			}
			return nil
		})
	}
	for batch := range slices.Chunk(keys, keysPerInstall) {
		if err != nil {
			batch.release()
		} else {
			err = s.merge(batch, in.Mode == Replace, report)
		}
	}
	return err
}

// merge installs the keys that are new, or that differ and may be replaced.
func (s *Session) merge(batch looseKeys, replace bool, report *ImportReport) error {
	all := make([][]byte, len(batch))
	for i, k := range batch {
		all[i] = k.o.name()
	}
	var keys looseKeys
	var names [][]byte
	for i, k := range batch {
		if i%PrefetchKeys == 0 {
			s.prefetchIn(k.db, all[i:])
		}
		switch exists, identical := s.compare(k); {
		case identical:
			report.Identical++
			k.o.release()
		case exists && !replace:
			report.Conflicts = append(report.Conflicts, k.name())
			k.o.release()
		default:
			keys, names = append(keys, k), append(names, all[i])
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return s.installAndReport(keys, names, report, func(tx *Tx) error {
		for _, k := range keys {
			if at := tx.findIn(new(spot), Write, k.db, k.o.name()); replace {
				tx.delete(at)
			}
		}
		return nil
	})
}

// compare reads the value that is there after it has let go of the key.
func (s *Session) compare(k looseKey) (exists, identical bool) {
	var there image
	_ = s.runOn(Freeze, k.o.name(), func(tx *Tx) error { // If the engine is closed, install says so.
		o := tx.findIn(new(spot), Freeze, k.db, k.o.name()).o
		if exists = o != nil; exists && o.kind == k.o.kind && o.deadline == k.deadline {
			there = o.image(k.db)
		}
		return nil
	})
	if there.value == nil {
		return exists, false
	}
	defer there.value.release()
	return true, there.value.digest() == k.digest
}

func (s *Session) installAndReport(keys looseKeys, names [][]byte, report *ImportReport, prepare func(*Tx) error) error {
	defer keys.release()
	if err := s.install(keys, names, prepare); err != nil {
		return err
	}
	for _, k := range keys {
		if k.o == nil {
			report.Copied++
		} else {
			report.Conflicts = append(report.Conflicts, k.name())
		}
	}
	return nil
}
