package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// opcode says what one entry of a log record did. A record is the entries of
// one atomic unit, each an opcode, an object id, a key and a body.
type opcode uint8

const (
	opCreate  opcode = 1 // body: the header of an empty filter
	opChange  opcode = 2 // body: the filter's changes
	opDelete  opcode = 3
	opStage   opcode = 4 // no key; body: an FFKF page of a filter on its way in
	opInstall opcode = 5 // the staged filter appears at the key
)

type entry struct {
	op        opcode
	id        uint64
	key, body []byte
}

var errBadRecord = errors.New("record does not fit the keyspace")

func (e entry) append(dst []byte) []byte {
	dst = binary.AppendUvarint(append(dst, byte(e.op)), e.id)
	dst = append(binary.AppendUvarint(dst, uint64(len(e.key))), e.key...)
	return append(binary.AppendUvarint(dst, uint64(len(e.body))), e.body...)
}

func cutEntry(record []byte) (e entry, rest []byte, ok bool) {
	e.op, rest = opcode(record[0]), record[1:]
	id, n := binary.Uvarint(rest)
	if n <= 0 {
		return e, nil, false
	}
	e.id = id
	if e.key, rest, ok = cutBytes(rest[n:]); ok {
		e.body, rest, ok = cutBytes(rest)
	}
	return e, rest, ok
}

func cutBytes(data []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n:][:length], data[n:][length:], true
}

func (tx *Tx) log(op opcode, key []byte, id uint64, body []byte) {
	if tx.engine.disk != nil {
		tx.record = entry{op, id, key, body}.append(tx.record)
	}
}

// applier repeats records on a keyspace that nothing else is using. It makes
// no choice, and reads no clock or setting.
type applier struct {
	engine *Engine
	batch  filters.Batch
	staged map[uint64]*ffkf.Decoder
}

func (a *applier) apply(record []byte) error {
	for len(record) > 0 {
		e, rest, ok := cutEntry(record)
		if !ok {
			return errBadRecord
		}
		if err := a.applyEntry(e); err != nil {
			return fmt.Errorf("replay of object %d: %w", e.id, err)
		}
		a.engine.nextID.Store(max(a.engine.nextID.Load(), e.id+1))
		record = rest
	}
	return nil
}

func (a *applier) applyEntry(e entry) error {
	s, epoch := &a.engine.shards[a.engine.shardIndex(e.key)], a.engine.epoch
	switch o := s.objects[string(e.key)]; {
	case e.op == opChange && o != nil && o.id == e.id:
		s.touch(o, epoch)
		return o.filter.Apply(&a.batch, e.body)
	case e.op == opDelete && o != nil && o.id == e.id:
		s.remove(o, epoch)
		return nil
	case e.op == opCreate && o == nil:
		builder, err := filters.NewBuilder(e.body, filters.NoLimit)
		if err == nil {
			a.engine.put(s, e.key, e.id, builder.Filter())
		}
		return err
	case e.op == opStage:
		return a.stage(e)
	case e.op == opInstall && o == nil && a.staged[e.id] != nil:
		f, err := a.staged[e.id].Finish()
		if delete(a.staged, e.id); err == nil {
			a.engine.put(s, e.key, e.id, f)
		}
		return err
	}
	return errBadRecord
}

func (a *applier) stage(e entry) error {
	page, err := ffkf.ParsePage(e.body)
	if err != nil {
		return err
	}
	if decoder := a.staged[e.id]; decoder != nil {
		_, err = decoder.Add(page)
		return err
	}
	decoder, err := ffkf.NewDecoder(page, filters.NoLimit)
	if err == nil {
		a.staged[e.id] = decoder
	}
	return err
}

// finish drops the imports that a crash cut short.
func (a *applier) finish() {
	for _, decoder := range a.staged {
		decoder.Abandon()
	}
}
