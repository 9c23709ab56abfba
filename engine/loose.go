package engine

import (
	"fmt"
	"iter"

	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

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
