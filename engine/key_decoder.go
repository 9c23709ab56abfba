package engine

import (
	"iter"

	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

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

func (e *Engine) newKeyDecoder(limit uint64, spill *spiller) *keyDecoder {
	d := new(keyDecoder)
	d.resume, d.stop = iter.Pull(func(waitForPage func(struct{}) bool) {
		r := backup.NewReader(d.page, func() (ffkf.Page, error) {
			if !waitForPage(struct{}{}) {
				return ffkf.Page{}, errAbandoned
			}
			return d.page, nil
		})
		d.err = e.readKeys(r, limit, spill, func(k looseKey) { d.keys = append(d.keys, k) })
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
	const mostKeysAhead = 16 << 10
	if keys, d.keys = d.keys, nil; !d.whole {
		d.keys = make(looseKeys, 0, min(len(keys), mostKeysAhead)) // The next page has about as many.
	}
	return keys
}

func (d *keyDecoder) free() {
	d.stop()
	d.keys.release()
	d.keys = nil
}
