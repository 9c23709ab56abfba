package engine

import (
	"fmt"
	"slices"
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
	if long, isLong := at.o.body.(*longString); isLong {
		return long.read(0, tx.shelf(at)), true, nil
	}
	return at.o.small(), true, nil
}

// StringLength is 0 for a missing key.
func (tx *Tx) StringLength(key []byte) (int, error) {
	at := tx.find(key)
	if err := at.mismatch(String); err != nil {
		return 0, err
	}
	return at.o.length(), nil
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
	op := opSet
	if at.o != nil && at.o.is(fetched) && at.o.body == nil && at.o.deadline == Never {
		op = opReplace
	}
	if at.o == nil {
		tx.create(at, String, min(len(value), maxSmall))
	} else {
		tx.touch(at)
		if at.dropBody(); at.o.kind.isFilter() {
			tx.forgetName(at)
		}
		at.o.kind = String
	}
	before := at.o.valueBytes()
	tx.engine.setString(at.o, value)
	at.noteShrinking(before)
	if tx.log(op, at, value); deadline != KeepDeadline && deadline != at.o.deadline {
		tx.setDeadline(at, deadline)
	}
	return nil
}

// reusable is how much memory a new value gets from the key's old one.
func (at *spot) reusable() int {
	if at.o == nil || at.o.is(fetched) || at.inViews() {
		return -keyOverhead
	}
	return int(at.o.resident()) - keyOverhead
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
	value := at.o.small()
	if length = at.o.length() + len(more); length > MaxStringBytes {
		return 0, ErrStringTooLong
	}
	long, isLong := at.o.body.(*longString)
	grows := 0
	if isLong && length > long.from+cap(long.data) {
		grows = (length - long.from) * 5 / 4 // It is copied, with room to grow.
	} else if !isLong && (len(key)+length > cap(at.o.data) || length > maxSmall) {
		grows = length * 5 / 4
	}
	if err := tx.admit(grows, len(key)+len(more)); err != nil {
		return 0, err
	}
	var lastPage []byte
	if isLong && long.from%stringPageSize != 0 {
		lastPage = long.read(long.from-long.from%stringPageSize, tx.shelf(at))
	}
	tx.touch(at)
	switch {
	case lastPage != nil:
		long.from, long.data = long.from-len(lastPage), lastPage
		fallthrough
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
