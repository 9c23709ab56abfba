package engine

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/wal"
)

// logged joins the records that fn logs into one.
func (db testDB) logged(fn func()) (record []byte) {
	from := db.disk.log.End()
	fn()
	_, err := wal.Replay(layoutOf(db.opts).log, from, func(more []byte) error {
		record = append(record, more...)
		return nil
	})
	noError(db.t, err)
	return record
}

// soundRecords has every operation. Each record fits the keys of fillEachType.
func (db testDB) soundRecords() (records [][]byte) {
	key := func(name string) []byte { return []byte(name) }
	old := numbered("", 30)
	for _, step := range []func(tx *Tx) error{
		func(tx *Tx) error { return addTo(tx, key("bloom"), filters.KindBloom, numbered("more", 30)) },
		func(tx *Tx) error { return addTo(tx, key("window"), filters.KindBloom, fuzzItems[:2]) },
		func(tx *Tx) error { return addTo(tx, key("new"), filters.KindCuckoo, slices.Repeat(fuzzItems[:2], 2)) },
		func(tx *Tx) error { return tx.BloomMerge(key("union"), [][]byte{key("mapped")}) },
		func(tx *Tx) error { _, err := tx.CuckooDelete(key("cuckoo"), old); return err },
		func(tx *Tx) error { _, err := tx.Rename(key("mapped"), key("renamed"), false); return err },
		func(tx *Tx) error { _, err := tx.Copy(key("cuckoo"), 15, key("copy"), false); return err },
		func(tx *Tx) error { _, err := tx.Append(key("long string"), key("more")); return err },
		func(tx *Tx) error { _, err := tx.HashSet(key("hash"), fuzzItems[:2]); return err },
		func(tx *Tx) error { _, err := tx.SetAdd(key("set"), fuzzItems[:2]); return err },
		func(tx *Tx) error { _, err := tx.RemoveFields(key("large set"), Set, old[:2]); return err },
		func(tx *Tx) error { return tx.Set(key("large hash"), key("value"), 1<<41) },
		func(tx *Tx) error { tx.Persist(key("string")); tx.Delete(key("bloom")); return nil },
		func(tx *Tx) error { tx.Flush(0); return nil },
	} {
		records = append(records, db.logged(func() { db.everything(func(tx *Tx) { noError(db.t, step(tx)) }) }))
	}
	return append(records, db.logged(func() {
		_, err := db.importPages(ImportOptions{DB: new(1)}, db.exportAll())
		noError(db.t, err)
	}))
}

// cutRun splits a filter's changes after their first run.
func cutRun(changes []byte) (run, rest []byte) {
	if len(changes) < 8 {
		return changes, nil
	}
	end := min(8+binary.LittleEndian.Uint64(changes)>>24, uint64(len(changes)))
	return changes[:end], changes[end:]
}

var errHuge = errors.New("the keys are too large to touch")

// applyWithinLimit stops before anything reads a huge array.
func (a *applier) applyWithinLimit(record []byte) error {
	limit := filters.MappedBytes() + fuzzLimit
	return eachEntry(record, func(e entry) error {
		if e.op == opCreate && isHuge(e.body) {
			return errHuge
		}
		for {
			var rest []byte
			if e.op == opChange {
				e.body, rest = cutRun(e.body)
			}
			err := a.applyEntry(e)
			if filters.MappedBytes() > limit {
				return errHuge
			}
			if e.body = rest; err != nil || len(rest) == 0 {
				return err
			}
		}
	})
}

// A record leaves keys that work, even if it is refused, since a salvage goes on with them.
func FuzzReplay(f *testing.F) {
	opts := fuzzOptions()
	opts.FS, opts.Dir = vfs.NewMem(), dataDir
	db, ticket := openWith(f, opts), []byte("ticket")
	base := db.logged(db.fillEachType)

	most := binary.AppendUvarint(nil, math.MaxUint64)
	for op := range opRemoveFields + 2 {
		f.Add(entry{op, 0, []byte("set"), most}.append(nil), []byte{})
	}
	growth := []byte{2, 2, 0, 32, 8: 1, 19: 1, 24: 1, 32: 1, 39: 0} // A third layer, of 2^24 lines.
	for _, e := range []entry{
		{opChange, 0, []byte("bloom"), growth},
		{opCreate, 0, nil, db.absurdHeader("bloom", bloomLines, math.MaxUint64)},
		{opCreate, 0, nil, db.absurdHeader("cuckoo", cuckooCounted, 1<<62-20)},
		{opDeadline, 0, []byte("set"), binary.AppendUvarint(nil, math.MaxInt64)},
		{opCopy, 0, []byte("set"), []byte{255}},
		{opFlush, 255, nil, nil},
	} {
		f.Add(e.append(nil), []byte{})
	}
	f.Add(append([]byte{byte(opSet), 0}, most...), []byte{})
	for _, name := range []string{"bloom", "cuckoo", "hash"} {
		f.Add(entry{opDelete, 0, []byte(name), nil}.append(entry{opInstall, 0, ticket, []byte{0}}.append(nil)), db.streamOf(name))
		f.Add(entry{opInstall, 0, ticket, []byte{1}}.append(entry{opDelete, 0, []byte(name), nil}.append(nil)), db.streamOf(name))
	}
	f.Add(entry{opInstall, 0, ticket, slices.Concat(most, []byte{255}, most)}.append(nil), []byte{0})
	for _, record := range db.soundRecords() {
		f.Add(record, []byte{})
	}
	noError(f, db.Close())

	f.Fuzz(func(t *testing.T, record, staged []byte) {
		s := salvager{stale: map[KeyName]bool{}, suspect: map[KeyName]bool{}}
		_, framingErr := s.guess(record), s.strand(record)
		withFilled(t, func(e *Engine) error {
			a := e.newApplier()
			defer a.finish()
			e.epoch = 1
			noError(t, a.apply(base))
			for _, page := range sealed(backupHeader, staged, 100) {
				_ = a.applyEntry(entry{op: opStage, key: ticket, body: page}) // An install then fails.
			}
			err := a.applyWithinLimit(record)
			if err == nil && framingErr != nil {
				t.Errorf("a salvage cannot read it: %v", framingErr)
			}
			if errors.Is(err, errHuge) {
				return err
			}
			return nil
		}, testDB.exerciseRecovered)
	})
}
