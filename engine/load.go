package engine

import (
	"errors"
	"fmt"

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

	// After the commit: its page, and the object that it made.
	committedBy ffkf.Iterator
	object      uint64
}

func (l *load) free() {
	if l.decoder != nil {
		l.decoder.Abandon()
		l.decoder = nil
	}
}

// LoadChunk takes one result of ScanDump for a key that must be vacant. The
// filter appears, whole and synced, with the last. A first chunk starts afresh;
// any session may go on with a load, and repeat the chunk that was sent last.
func (s *Session) LoadChunk(key []byte, kind filters.Kind, it ffkf.Iterator, chunk []byte) error {
	var taken *object
	err := s.runOn(Read, key, func(tx *Tx) (err error) {
		taken, err = tx.shard(key).find(key, kind)
		return err
	})
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	page, err := ffkf.ParseChunk(chunk)
	switch {
	case err != nil:
		return err
	case it != ffkf.IteratorFor(page.Dump, page.Index):
		return ErrWrongIterator
	case page.Index == 0 && taken != nil:
		return ErrExists
	case page.Index == 0:
		return s.startLoad(key, kind, page)
	}
	if err = ErrNoLoad; taken != nil {
		err = ErrExists
	}
	s.tx.engine.loads.use(string(key), func(l *load) (finished bool) {
		switch {
		case l.kind != kind:
		case l.decoder != nil:
			if finished, err = l.decoder.Add(page); finished {
				err = s.commitLoad(key, l, it)
			}
		case l.committedBy == it && s.holds(key, l.object):
			err = nil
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
	if err := e.loads.start(string(key), size, l); err != nil {
		return err
	}
	err = ErrNoLoad
	e.loads.use(string(key), func(current *load) (finished bool) {
		if current == l {
			l.decoder, err = ffkf.NewDecoder(first, e.opts.MaxFilterBytes)
		}
		return current == l && err != nil
	})
	return err
}

func (s *Session) holds(key []byte, id uint64) (held bool) {
	err := s.runOn(Read, key, func(tx *Tx) error {
		o := tx.shard(key).objects[string(key)]
		held = o != nil && o.id == id
		return nil
	})
	return held && err == nil
}

func (s *Session) commitLoad(key []byte, l *load, it ffkf.Iterator) error {
	f, err := l.decoder.Finish()
	if l.decoder = nil; err != nil {
		return err
	}
	e := s.tx.engine
	id := e.newID()
	if err := s.install(key, id, f); err != nil {
		f.Release()
		return err
	}
	if e.disk != nil {
		if err := e.disk.log.Sync(); err != nil {
			return err
		}
	}
	l.committedBy, l.object = it, id
	return nil
}

// install logs a filter page by page with no key locked, and then makes it
// appear with one small record. Replay drops pages that none follows.
func (s *Session) install(key []byte, id uint64, f filters.Filter) error {
	e := s.tx.engine
	if d := e.disk; d != nil {
		d.importing.RLock()
		defer d.importing.RUnlock()
		if err := d.stage(id, f); err != nil {
			return err
		}
	}
	return s.runOn(Write, key, func(tx *Tx) error {
		shard := tx.shardToWrite(key)
		if err := shard.checkVacant(key, f.Kind()); err != nil {
			return err
		}
		e.put(shard, key, id, f)
		tx.log(opInstall, key, id, nil)
		return nil
	})
}

func (d *disk) stage(id uint64, f filters.Filter) (err error) {
	view := filters.Freeze(f)
	defer view.Release()
	encoder := ffkf.NewEncoder(view, id)
	var page, record []byte
	for index := 0; index < encoder.Pages() && err == nil; index++ {
		if page, err = encoder.AppendPage(page[:0], index); err != nil {
			return err
		}
		record = entry{op: opStage, id: id, body: page}.append(record[:0])
		if pos := d.append(record); (index+1)%stagedPagesPerWait == 0 {
			err = d.log.Wait(pos)
		}
	}
	return err
}
