package engine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

var errBadRecord = errors.New("record does not fit the keyspace")

// applier repeats records on a keyspace that nothing else is using. It makes
// no choice, and reads no clock or setting.
type applier struct {
	// tx has every key without locks. Its time is before any deadline.
	tx     Tx
	items  [][]byte
	staged map[string]*ffkf.Decoder // by ticket
}

func (e *Engine) newApplier() *applier {
	a := &applier{tx: Tx{engine: e, access: Write, timed: true}, staged: map[string]*ffkf.Decoder{}}
	for i := range shardCount {
		a.tx.hold(i)
	}
	return a
}

func (a *applier) apply(record []byte) error {
	for len(record) > 0 {
		e, rest, ok := cutEntry(record)
		if !ok || a.tx.Select(e.db) != nil {
			return errBadRecord
		}
		if fits, err := a.applyEntry(e); !fits || err != nil {
			return fmt.Errorf("replay of operation %d: %w", e.op, cmp.Or(err, errBadRecord))
		}
		record = rest
	}
	return nil
}

func (a *applier) applyEntry(e entry) (fits bool, err error) {
	tx := &a.tx
	switch e.op {
	case opCreate, opChange, opInstall:
		return a.applyToFilter(e)
	case opHashSet, opSetAdd, opRemoveFields:
		return a.applyToFields(e)
	case opStage:
		return true, a.stage(e)
	case opDelete:
		return tx.Delete(e.key), nil
	case opDeadline:
		if deadline, n := binary.Uvarint(e.body); n > 0 && Time(deadline) == Never {
			return tx.Persist(e.key), nil
		} else if n > 0 && Time(deadline) > 0 {
			return tx.Expire(e.key, Time(deadline)), nil
		}
	case opRename:
		return tx.Rename(e.body, e.key, false)
	case opCopy:
		if len(e.body) > 0 {
			return tx.Copy(e.key, int(e.body[0]), e.body[1:], false)
		}
	case opFlush:
		tx.Flush(e.db)
		return true, nil
	case opSet:
		return true, tx.Set(e.key, e.body, KeepDeadline)
	case opAppend:
		_, err := tx.Append(e.key, e.body)
		return true, err
	}
	return false, nil
}

func (a *applier) applyToFields(e entry) (fits bool, err error) {
	a.items = a.items[:0]
	for rest := e.body; len(rest) > 0; {
		var item []byte
		if item, rest, fits = cutBytes(rest); !fits {
			return false, nil
		}
		a.items = append(a.items, item)
	}
	switch {
	case e.op == opHashSet && len(a.items)%2 == 0:
		_, err = a.tx.HashSet(e.key, a.items)
		return true, err
	case e.op == opSetAdd:
		added, err := a.tx.SetAdd(e.key, a.items)
		return !slices.Contains(added, false), err
	case e.op == opRemoveFields:
		if kind := a.tx.Kind(e.key); kind == Hash || kind == Set {
			removed, err := a.tx.RemoveFields(e.key, kind, a.items)
			return !slices.Contains(removed, false), err
		}
	}
	return false, nil
}

func (a *applier) applyToFilter(e entry) (fits bool, err error) {
	at := a.tx.find(e.key)
	var f filters.Filter
	switch {
	case e.op == opChange && at.o != nil && (at.o.kind == Bloom || at.o.kind == Cuckoo):
		a.tx.touch(at)
		return true, at.o.filter().Apply(&a.tx.batch, e.body)
	case e.op == opCreate && at.o == nil:
		builder, err := filters.NewBuilder(e.body, filters.NoLimit)
		if err != nil {
			return false, err
		}
		f = builder.Filter()
	case e.op == opInstall && at.o == nil && a.staged[string(e.body)] != nil:
		f, err = a.staged[string(e.body)].Finish()
		if delete(a.staged, string(e.body)); err != nil {
			return false, err
		}
	default:
		return false, nil
	}
	a.tx.putFilter(at, f)
	return true, nil
}

func (a *applier) stage(e entry) error {
	page, err := ffkf.ParsePage(e.body)
	if err != nil {
		return err
	}
	if decoder := a.staged[string(e.key)]; decoder != nil {
		_, err = decoder.Add(page)
		return err
	}
	decoder, err := ffkf.NewDecoder(page, filters.NoLimit)
	if err == nil {
		a.staged[string(e.key)] = decoder
	}
	return err
}

// finish drops the imports that a crash cut short.
func (a *applier) finish() {
	for _, decoder := range a.staged {
		decoder.Abandon()
	}
}
