package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// Why a sound chunk is refused.
var (
	ErrNoLoad = errors.New("no load of this key is open: " +
		"a load ends when it is done or idle, or at a restart; start again from the first chunk")
	ErrWrongIterator = errors.New("iterator is not the one that SCANDUMP returned with this chunk")
)

// stagedPagesPerWait keeps an import's part of the log's buffer near 1 MiB.
const stagedPagesPerWait = 12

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
	// The load is admitted before its memory is taken.
	l := &load{kind: kind}
	if err := e.loads.start(s.keyName(key), size, l); err != nil {
		return err
	}
	err = ErrNoLoad
	e.loads.use(s.keyName(key), func(current *load) (finished bool) {
		if current == l {
			l.decoder, err = ffkf.NewDecoder(first, e.opts.MaxFilterBytes)
		}
		return current == l && err != nil
	})
	return err
}

// bodyAt returns the id of the filter at key, or 0 if that is vacant.
func (s *Session) bodyAt(key []byte, kind filters.Kind) (id uint64, err error) {
	err = s.runOn(Read, key, func(tx *Tx) error {
		at := tx.find(key)
		if at.o != nil && at.o.kind == Kind(kind) {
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
	if l.body, err = s.install(key, f); err != nil {
		f.Release()
		return err
	}
	l.committedBy, s.mustSync = it, true
	return nil
}

// install logs a filter page by page, without locking the key, and then makes
// it appear with one small record. Replay drops pages that none follows.
func (s *Session) install(key []byte, f filters.Filter) (id uint64, err error) {
	ticket := binary.LittleEndian.AppendUint64(nil, rand.Uint64())
	if d := s.tx.engine.disk; d != nil {
		if err := d.stage(ticket, f); err != nil {
			return 0, err
		}
	}
	err = s.runOn(Write, key, func(tx *Tx) error {
		at := tx.findToWrite(key)
		if err := at.checkVacant(f.Kind()); err != nil {
			return err
		}
		tx.putFilter(at, f)
		tx.log(opInstall, at, ticket)
		id = at.o.body.identity().id
		return nil
	})
	return id, err
}

func (d *disk) stage(ticket []byte, f filters.Filter) (err error) {
	view := filters.Freeze(f)
	defer view.Release()
	encoder := ffkf.NewEncoder(view, binary.LittleEndian.Uint64(ticket))
	var page, record []byte
	for index := 0; index < encoder.Pages() && err == nil; index++ {
		if page, err = encoder.AppendPage(page[:0], index); err != nil {
			return err
		}
		record = entry{op: opStage, key: ticket, body: page}.append(record[:0])
		if pos := d.append(record); (index+1)%stagedPagesPerWait == 0 {
			err = d.log.Wait(pos)
		}
	}
	return err
}
