package engine

import (
	"errors"
	"math/rand/v2"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// ErrStaleIterator is the error of an iterator that names no open dump of the key.
var ErrStaleIterator = errors.New("iterator names no open dump of this key: " +
	"a dump ends when it is done or idle, or at a restart; start again from 0")

// dump is a frozen filter on its way out.
type dump struct {
	id      uint64
	key     KeyName
	kind    filters.Kind
	pages   int
	view    *filters.View
	encoder *ffkf.Encoder // nil once freed
}

func (d *dump) free() {
	if d.encoder != nil {
		d.view.Release()
		d.view, d.encoder = nil, nil
	}
}

// ScanDump returns the next chunk of the filter at key, and the iterator that
// goes with it and asks for the one after. Iterator 0 freezes the filter and
// starts a dump; a result of 0, with no chunk, ends it. Any session may go on
// with a dump, and any call may be repeated.
func (s *Session) ScanDump(key []byte, kind filters.Kind, it ffkf.Iterator) (next ffkf.Iterator, chunk []byte, err error) {
	handle, index := it.Handle(), it.Next()
	if it == 0 {
		if handle, err = s.startDump(key, kind); err != nil {
			return 0, nil, err
		}
	} else if index == 0 {
		return 0, nil, ErrStaleIterator
	}
	err = ErrStaleIterator
	s.tx.engine.dumps.use(handle, func(d *dump) (finished bool) {
		switch {
		case d.key != s.keyName(key) || d.kind != kind:
		case index == d.pages:
			err, finished = nil, true
		case index < d.pages && d.encoder != nil:
			var page []byte
			if page, err = d.encoder.AppendPage(nil, index); err == nil {
				next, chunk = ffkf.IteratorFor(d.id, index), ffkf.AppendChunk(nil, page)
			}
		}
		return finished
	})
	return next, chunk, err
}

func (s *Session) startDump(key []byte, kind filters.Kind) (handle int64, err error) {
	d := &dump{id: rand.Uint64(), key: s.keyName(key), kind: kind}
	err = s.runOn(Freeze, key, func(tx *Tx) (err error) {
		d.view, err = tx.freeze(key, kind)
		return err
	})
	if err != nil {
		return 0, err
	}
	d.encoder = ffkf.NewEncoder(d.view, d.id)
	d.pages, handle = d.encoder.Pages(), ffkf.IteratorFor(d.id, 0).Handle()
	// At worst, writers leave the view with a copy of every page.
	return handle, s.tx.engine.dumps.start(handle, d.view.Size(), d)
}
