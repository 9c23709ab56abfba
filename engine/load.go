package engine

import (
	"errors"
	"fmt"
	"math"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// Why a sound chunk is refused.
var (
	ErrNoLoad = errors.New("no load of this key is open: " +
		"a load ends when it is done or idle, or at a restart; start again from the first chunk")
	ErrWrongIterator = errors.New("iterator is not the one that SCANDUMP returned with this chunk")
)

// load is a filter on its way in.
type load struct {
	kind    filters.Kind
	decoder *ffkf.Decoder // nil once freed or finished

	// After the commit: its page, and the id of the body that it made.
	committedBy ffkf.Iterator
	body        uint64
}

func (l *load) free() {
	if l.decoder != nil {
		l.decoder.Abandon()
		l.decoder = nil
	}
}

// LoadChunk takes one result of ScanDump for a key that must be vacant. The
// filter appears whole with the last, and Wait syncs it. A first chunk starts afresh;
// any session may go on with a load, and repeat the chunk that was sent last.
// Within a Run, it needs [Import].
func (s *Session) LoadChunk(key []byte, kind filters.Kind, it ffkf.Iterator, chunk []byte) error {
	if s.running {
		s.tx.require(Import)
	} else {
		s.tx.engine.importing.RLock()
		defer s.tx.engine.importing.RUnlock()
	}
	taken, err := s.bodyAt(key, kind)
	if err != nil {
		return err
	}
	page, err := ffkf.ParseChunk(chunk)
	switch {
	case err != nil:
		return err
	case it != ffkf.IteratorFor(page.Dump, page.Index):
		return ErrWrongIterator
	case page.Index == 0 && taken != 0:
		return ErrExists
	case page.Index == 0:
		return s.startLoad(key, kind, page)
	}
	if err = ErrNoLoad; taken != 0 {
		err = ErrExists
	}
	s.tx.engine.loads.use(s.keyName(key), func(l *load) (finished bool) {
		switch {
		case l.kind != kind:
		case l.decoder != nil:
			if finished, err = l.decoder.Add(page); finished {
				err = s.commitLoad(key, l, it)
			}
		case l.committedBy == it:
			// The commit may have come since taken was read.
			if id, _ := s.bodyAt(key, kind); id == l.body {
				err, s.mustSync = nil, true
			}
		}
		return finished
	})
	return err
}

func (s *Session) startLoad(key []byte, kind filters.Kind, first ffkf.Page) error {
	e := s.tx.engine
	held, size, err := ffkf.Describe(first, e.opts.MaxFilterBytes)
	if err != nil {
		return err
	}
	if held != kind {
		return fmt.Errorf("the dump holds a %v filter, not a %v filter", held, kind)
	}
	if e.DiskIsLow() {
		return e.disk.refuse()
	}
	// The load is admitted before its memory is taken, and in place of any that it starts afresh.
	l := &load{kind: kind}
	if err := e.loads.start(s.keyName(key), size, l); err != nil {
		return err
	}
	err = ErrNoLoad
	e.loads.use(s.keyName(key), func(current *load) (finished bool) {
		if current != l {
			return false
		}
		if err = e.memory.Check(s.tx.memoryUse(), int64(size)); err == nil {
			l.decoder, err = ffkf.NewDecoder(first, e.opts.MaxFilterBytes)
		}
		return err != nil
	})
	return err
}

// bodyAt returns the id of the filter at key, or 0 if that is vacant. A packed one has an id that no load gives.
func (s *Session) bodyAt(key []byte, kind filters.Kind) (id uint64, err error) {
	err = s.runOn(Read, key, func(tx *Tx) error {
		at := tx.find(key)
		switch {
		case at.o == nil || at.o.kind != Kind(kind):
		case at.o.body == nil:
			id = math.MaxUint64
		default:
			id = at.o.body.identity().id
		}
		return at.mismatch(Kind(kind))
	})
	return id, err
}

func (s *Session) commitLoad(key []byte, l *load, it ffkf.Iterator) error {
	f, err := l.decoder.Finish()
	if l.decoder = nil; err != nil {
		return err
	}
	o := newObject(key, Kind(l.kind), 0)
	s.tx.engine.setBody(o, &filterBody{filter: f}) // It is not packed, so that its id can tell a repeated chunk.
	keys, id := looseKeys{newLooseKey(s.tx.db, o, Never)}, o.body.identity().id
	err = s.install(keys, func(_ *Tx, at *spot) error { return at.checkVacant(l.kind) })
	if keys.release(); err == nil {
		l.committedBy, l.body, s.mustSync = it, id, true
	}
	return err
}
