package engine

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ffkv/ffkv/snapshot/store"
)

// MaxStringBytes bounds a string.
const MaxStringBytes = 512 << 20

// ErrStringTooLong is the error of a string that would pass MaxStringBytes.
var ErrStringTooLong = fmt.Errorf("string exceeds maximum allowed size of %d MiB", MaxStringBytes>>20)

// Get returns the string at key.
func (tx *Tx) Get(key []byte) (value []byte, found bool, err error) {
	at := tx.find(key)
	if err := at.mismatch(String); err != nil || at.o == nil {
		return nil, false, err
	}
	return at.o.stringValue(), true, nil
}

// KeepDeadline tells [Tx.Set] to leave the key's deadline as it is.
const KeepDeadline Time = -1

// Set gives a key a string in place of whatever it held, and a deadline as
// [Tx.Expire] does, or Never.
func (tx *Tx) Set(key, value []byte, deadline Time) error {
	at := tx.findToWrite(key)
	switch {
	case len(value) > MaxStringBytes:
		return ErrStringTooLong
	case deadline != Never && deadline != KeepDeadline && tx.hasPassed(deadline):
		tx.delete(at)
		return nil
	}
	if err := tx.admit(len(key)+len(value)-at.reusable(), len(key)+len(value)); err != nil {
		return err
	}
	if at.o == nil {
		tx.create(at, String, min(len(value), maxSmall))
	} else {
		tx.touch(at)
		at.dropBody()
		at.o.kind = String
	}
	before := at.o.valueBytes()
	tx.engine.setString(at.o, value)
	at.noteShrinking(before)
	if tx.log(opSet, at, value); deadline != KeepDeadline && deadline != at.o.deadline {
		tx.setDeadline(at, deadline)
	}
	return nil
}

// reusable is how much memory a new value gets from the key's old one.
func (at *spot) reusable() int {
	if at.o == nil || len(at.space().views) > 0 {
		return -keyOverhead
	}
	return int(at.o.bytes()) - keyOverhead
}

// setString takes an object that has no body.
func (e *Engine) setString(o *object, value []byte) {
	if len(value) <= maxSmall {
		o.setSmall(value)
	} else {
		e.setBody(o, &longString{data: slices.Clone(value)})
	}
}

// Append adds to the end of the string at key, which it makes if that is
// missing, and returns its length.
func (tx *Tx) Append(key, more []byte) (length int, err error) {
	at := tx.findToWrite(key)
	if at.o == nil {
		return len(more), tx.Set(key, more, Never)
	}
	if err := at.mismatch(String); err != nil {
		return 0, err
	}
	value := at.o.stringValue()
	if length = len(value) + len(more); length > MaxStringBytes {
		return 0, ErrStringTooLong
	}
	long, isLong := at.o.body.(*longString)
	grows := 0
	if isLong && length > cap(long.data) || !isLong && (len(key)+length > cap(at.o.data) || length > maxSmall) {
		grows = length + length/4 // It is copied, with room to grow.
	}
	if err := tx.admit(grows, len(key)+len(more)); err != nil {
		return 0, err
	}
	tx.touch(at)
	switch {
	case isLong:
		long.data = append(long.data, more...)
	case length <= maxSmall:
		copy(at.o.splice(len(value), len(value), len(more)), more)
	default:
		tx.engine.setBody(at.o, &longString{data: slices.Concat(value, more)})
	}
	tx.log(opAppend, at, more)
	return length, nil
}

func (o *object) stringValue() []byte {
	if o.body != nil {
		return slices.Clip(o.body.(*longString).data)
	}
	return o.small()
}

// stringPageSize is the unit in which a long string is stored.
const stringPageSize = 32 << 10

// longString is the body of a string. It only grows, so its bytes never change.
type longString struct {
	bodyIdentity
	data  []byte
	saved int // how much of it is stored
}

func (s *longString) bytes() uint64 { return uint64(cap(s.data)) }
func (s *longString) freeze() delta { return stringDelta{s, s.data} }
func (s *longString) release()      {}

func (s *longString) image() valueImage { return stringImage(s.data) }

func (s *longString) clone(*Engine) (body, error) { return &longString{data: slices.Clip(s.data)}, nil }

func (s *longString) loader() func(part, value []byte) error {
	return func(part, value []byte) error {
		if len(part) != 4 || int(binary.BigEndian.Uint32(part))*stringPageSize != len(s.data) {
			return store.ErrMalformed
		}
		s.data = append(s.data, value...)
		s.saved = len(s.data)
		return nil
	}
}

type stringDelta struct {
	of   *longString
	data []byte
}

func (d stringDelta) write(out *store.Checkpoint, id uint64) (err error) {
	for at := d.of.saved; at < len(d.data) && err == nil; {
		page := at / stringPageSize
		at = min(len(d.data), (page+1)*stringPageSize)
		err = out.PutPart(id, binary.BigEndian.AppendUint32(nil, uint32(page)), d.data[page*stringPageSize:at])
	}
	return err
}

func (d stringDelta) finish(stored bool) {
	if stored {
		d.of.saved = len(d.data)
	}
}
