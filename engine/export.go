package engine

import (
	"errors"
	"iter"

	"github.com/ffkv/ffkv/snapshot/backup"
)

// ErrNoExport is the error of going on with an export that is not open.
var ErrNoExport = errors.New("no export is open: one ends with its connection, or when it is idle; start again")

// errAbandoned unwinds the coroutine of a transfer that is freed before its end.
var errAbandoned = errors.New("the transfer was abandoned")

// ExportOptions chooses keys. The zero value is all.
type ExportOptions struct {
	DB *int
	// Match is called concurrently, with keys locked.
	Match func(name []byte) bool
}

// export is a snapshot on its way out, as the pages of a backup.
type export struct {
	snapshot *snapshot
	next     func() (page []byte, more bool)
	stop     func()
	err      error
}

func (x *export) free() {
	x.stop()
	x.snapshot.release()
}

func (x *export) pages(yield func([]byte) bool) {
	defer catch(&x.err)
	w := backup.NewWriter(int64(x.snapshot.taken), func(page []byte) error {
		if !yield(page) {
			return errAbandoned
		}
		return nil
	})
	for m, found := x.snapshot.next(); found; m, found = x.snapshot.next() {
		x.err = m.write(w)
		if m.value.release(); x.err != nil {
			return
		}
	}
	x.err = w.Close()
}

// StartExport freezes keys at one point in time, in place of the session's last
// export, and counts them without regard to Match. Until a key has been read, a
// writer keeps a copy of what it changes in it.
// Like the other methods of exports and imports, it must not be called within a Run.
func (s *Session) StartExport(opts ExportOptions) (keys int, err error) {
	if opts.DB != nil && !validDatabase(*opts.DB) {
		return 0, ErrNoDatabase
	}
	x := new(export)
	err = s.RunAll(Freeze, func(tx *Tx) error {
		x.snapshot = tx.snapshot(opts)
		return nil
	})
	if err != nil {
		return 0, err
	}
	x.next, x.stop = iter.Pull(x.pages)
	return x.snapshot.keys, s.tx.engine.exports.start(s.id, 0, x)
}

// ExportSize says about how many bytes the export has left, before compression.
// It looks at every key.
func (s *Session) ExportSize() (size uint64, err error) {
	err = ErrNoExport
	s.tx.engine.exports.use(s.id, func(x *export) bool {
		defer catch(&err)
		size, err = x.snapshot.size(), nil
		return false
	})
	return size, err
}

// ExportPage appends the next page of the backup in binary form, or nothing after the last.
func (s *Session) ExportPage(dst []byte) (_ []byte, err error) {
	err = ErrNoExport
	s.tx.engine.exports.use(s.id, func(x *export) (finished bool) {
		page, more := x.next()
		dst, err = append(dst, page...), x.err
		return !more
	})
	return dst, err
}

// EndTransfers frees the session's export and import at once. Otherwise each lasts until it is idle.
func (s *Session) EndTransfers() {
	s.tx.engine.exports.cancel(s.id)
	s.tx.engine.imports.cancel(s.id)
}
