package engine

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// stagedPagesPerWait keeps an import's part of the log's buffer near 1 MiB.
const stagedPagesPerWait = 4

// looseKey is a key on its way in, which nothing else can see.
type looseKey struct {
	o        *object // nil once the keyspace has it
	db       int
	deadline Time
	digest   uint64
}

type looseKeys []looseKey

func newLooseKey(db int, o *object, deadline Time) looseKey {
	value := o.image(db).value
	defer value.release()
	return looseKey{o, db, deadline, value.digest()}
}

func (k looseKey) name() KeyName { return KeyName{k.db, string(k.o.name())} }

// release frees the keys that the keyspace has not taken.
func (keys looseKeys) release() {
	for _, k := range keys {
		if k.o != nil {
			k.o.release()
		}
	}
}

// readKeys gives away each key of a backup, once it matches its digest.
func (e *Engine) readKeys(r *backup.Reader, limit uint64, take func(looseKey)) error {
	var name []byte
	for k, found := r.Key(); found; k, found = r.Key() {
		name = append(name[:0], k.Name[:min(len(k.Name), 64)]...)
		if o := e.readValue(r, k, limit); o != nil {
			loose := newLooseKey(int(k.DB), o, Time(k.Deadline))
			if r.EndKey() != loose.digest || !validDatabase(loose.db) {
				r.Damaged("the value does not match its digest, or has no database")
				o.release()
			} else {
				take(loose)
			}
		}
		if r.Err() != nil {
			return fmt.Errorf("key %q: %w", name, r.Err())
		}
	}
	return r.Err()
}

// keyDecoder is readKeys for a caller that gets the pages one at a time.
type keyDecoder struct {
	keys  looseKeys // that have come, and have not been taken
	whole bool

	verifier ffkf.Verifier
	page     ffkf.Page
	resume   func() (struct{}, bool)
	stop     func()
	err      error
}

func (e *Engine) newKeyDecoder(limit uint64) *keyDecoder {
	d := new(keyDecoder)
	d.resume, d.stop = iter.Pull(func(waitForPage func(struct{}) bool) {
		r := backup.NewReader(d.page, func() (ffkf.Page, error) {
			if !waitForPage(struct{}{}) {
				return ffkf.Page{}, errAbandoned
			}
			return d.page, nil
		})
		d.err = e.readKeys(r, limit, func(k looseKey) { d.keys = append(d.keys, k) })
		d.whole = d.err == nil
	})
	return d
}

// add takes the next page in binary form. After an error, only free is of use.
func (d *keyDecoder) add(page []byte) error {
	if d.err != nil {
		return d.err
	}
	if d.page, d.err = d.verifier.Add(page); d.err == nil {
		d.resume()
	}
	d.page = ffkf.Page{} // It may point into a large request.
	return d.err
}

func (d *keyDecoder) take() (keys looseKeys) {
	keys, d.keys = d.keys, nil
	return keys
}

func (d *keyDecoder) free() {
	d.stop()
	d.take().release()
}

// install logs keys page by page, with no key locked. Then it locks names, or
// all keys if that is nil, and unless prepare fails, one small record makes those
// keys appear whose names are vacant. Replay drops pages that no such record follows.
// The caller holds importing, and releases the keys that are left.
func (s *Session) install(keys looseKeys, names [][]byte, prepare func(tx *Tx) error) error {
	ticket := binary.LittleEndian.AppendUint64(nil, rand.Uint64())
	if d := s.tx.engine.disk; d != nil {
		if err := d.stage(ticket, keys); err != nil {
			return err
		}
	}
	commit := func(tx *Tx) error {
		err := prepare(tx)
		if err == nil {
			tx.write(entry{op: opInstall, key: ticket})
			tx.adopt(keys)
		}
		return err
	}
	if names == nil {
		return s.RunAll(Write, commit)
	}
	return s.Run(Write, names, commit)
}

func (d *disk) stage(ticket []byte, keys looseKeys) error {
	var record []byte
	pages := 0
	w := backup.NewWriter(0, func(page []byte) error {
		record, pages = entry{op: opStage, key: ticket, body: page}.append(record[:0]), pages+1
		if pos := d.append(record); pages%stagedPagesPerWait == 0 {
			return d.log.Wait(pos)
		}
		return nil
	})
	for _, k := range keys {
		m := k.o.image(k.db)
		m.Deadline = int64(k.deadline)
		err := m.write(w, k.digest)
		if m.value.release(); err != nil {
			return err
		}
	}
	return w.Close()
}

// adopt takes the keys whose names are vacant. It heeds no deadline, so that replay does the same.
func (tx *Tx) adopt(keys looseKeys) {
	var at spot
	for i, k := range keys {
		if tx.engine.locate(&at, k.db, tx.engine.seed.hash(k.o.name()), k.o.name()); at.o == nil {
			tx.place(&at, k.o)
			tx.schedule(&at, k.deadline)
			at.notify()
			keys[i].o = nil
		}
	}
}
