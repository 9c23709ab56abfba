package engine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/ffkv/ffkv/filters"
)

var errBadRecord = errors.New("record does not fit the keyspace")

// applier repeats records on a keyspace that nothing else is using. It makes
// no choice, and reads no clock or setting.
type applier struct {
	// tx has every key without locks. Its time is before any deadline.
	tx     Tx
	items  [][]byte
	staged map[string]*keyDecoder // by ticket
}

func (e *Engine) newApplier() *applier {
	a := &applier{tx: Tx{engine: e, access: Write, timed: true}, staged: map[string]*keyDecoder{}}
	for i := range shardCount {
		a.tx.hold(i)
	}
	return a
}

func (a *applier) apply(record []byte) (err error) {
	if a.tx.engine.tier != nil {
		defer catch(&err)
		defer a.tx.endExcursions()
	}
	return eachEntry(record, a.applyEntry)
}

func (a *applier) applyEntry(e entry) error {
	a.tx.db = e.db
	if fits, err := a.tryEntry(e); !fits || err != nil {
		return fmt.Errorf("replay of operation %d: %w", e.op, cmp.Or(err, errBadRecord))
	}
	return nil
}

func (a *applier) tryEntry(e entry) (fits bool, err error) {
	tx := &a.tx
	switch e.op {
	case opCreate, opChange:
		return a.applyToFilter(e)
	case opHashSet, opSetAdd, opRemoveFields:
		return a.applyToFields(e)
	case opStage:
		return true, a.stage(e)
	case opInstall:
		keys, whole := a.unstage(e)
		defer keys.release()
		count, _ := binary.Uvarint(e.body)
		return whole && tx.adopt(keys) == count, nil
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
	case opReplace:
		tx.assumeSmall(e.key)
		fallthrough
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
	switch {
	case e.op == opChange && at.o != nil && at.o.kind.isFilter():
		a.tx.writeFilter(at, func(f filters.Filter) { err = f.Apply(&a.tx.batch, e.body) })
		return true, err
	case e.op == opCreate && at.o == nil:
		builder, err := filters.NewBuilder(e.body, filters.NoLimit)
		if err != nil {
			return true, err
		}
		if err := filters.CheckRepeats(builder.Filter()); err != nil {
			builder.Abandon()
			return true, err
		}
		a.tx.putFilter(at, builder.Filter())
		return true, nil
	}
	return false, nil
}

func (a *applier) stage(e entry) error {
	if a.staged[string(e.key)] == nil {
		a.staged[string(e.key)] = a.tx.engine.newKeyDecoder(filters.NoLimit, nil)
	}
	return a.staged[string(e.key)].add(e.body)
}

func (a *applier) unstage(e entry) (keys looseKeys, whole bool) {
	decoder := a.staged[string(e.key)]
	if decoder == nil || !decoder.whole {
		return nil, false
	}
	delete(a.staged, string(e.key))
	return decoder.take(), true
}

// finish counts the keys, and drops the imports that a crash cut short.
func (a *applier) finish() {
	a.tx.recount.commit(&a.tx.engine.counters)
	for _, decoder := range a.staged {
		decoder.free()
	}
}
