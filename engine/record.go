package engine

import "encoding/binary"

// opcode says what one entry of a log record did. A record is the entries of
// one atomic unit, each an opcode, a database, a key and a body.
type opcode uint8

const (
	opCreate       opcode = 1  // body: the header of an empty filter
	opChange       opcode = 2  // body: the filter's changes
	opDelete       opcode = 3  // also of a key that has expired
	opStage        opcode = 4  // key: a ticket; body: a page of a backup of keys that are on their way in
	opInstall      opcode = 5  // key: the ticket of staged keys, which appear where their names are vacant; body: which did
	opDeadline     opcode = 6  // body: a Time
	opRename       opcode = 7  // body: the name that the key had
	opCopy         opcode = 8  // body: the database and the name of the copy
	opFlush        opcode = 9  // no key
	opSet          opcode = 10 // body: the string, which keeps the key's deadline
	opAppend       opcode = 11 // body: the string's new end
	opHashSet      opcode = 12 // body: names and values in turn
	opSetAdd       opcode = 13 // body: members
	opRemoveFields opcode = 14 // body: names
	opReplace      opcode = 15 // opSet of a key that had a small value and no deadline, so that replay need not read it
)

type entry struct {
	op        opcode
	db        int
	key, body []byte
}

func (e entry) append(dst []byte) []byte {
	return appendBytes(appendBytes(append(dst, byte(e.op), byte(e.db)), e.key), e.body)
}

// changes returns the key that an entry changes, and the one that its value
// comes from. It is for the entries that have a key.
func (e entry) changes() (key, source KeyName) {
	switch named := (KeyName{e.db, string(e.key)}); {
	case e.op == opRename:
		return named, KeyName{e.db, string(e.body)}
	case e.op == opCopy && len(e.body) > 0 && validDatabase(int(e.body[0])):
		return KeyName{int(e.body[0]), string(e.body[1:])}, named
	default:
		return named, named
	}
}

func eachEntry(record []byte, visit func(entry) error) error {
	for len(record) > 0 {
		e, rest, ok := cutEntry(record)
		if !ok || e.db >= allDatabases {
			return errBadRecord
		}
		if err := visit(e); err != nil {
			return err
		}
		record = rest
	}
	return nil
}

func cutEntry(record []byte) (e entry, rest []byte, ok bool) {
	if len(record) < 2 {
		return e, nil, false
	}
	e.op, e.db = opcode(record[0]), int(record[1])
	if e.key, rest, ok = cutBytes(record[2:]); ok {
		e.body, rest, ok = cutBytes(rest)
	}
	return e, rest, ok
}

func appendBytes(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func cutBytes(data []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n:][:length:length], data[n:][length:], true
}

// log notes a change to a key, for the record and for the key's watchers.
func (tx *Tx) log(op opcode, at *spot, body []byte) {
	tx.changed(at)
	tx.write(entry{op, at.db, at.name, body})
}

func (tx *Tx) write(e entry) {
	if tx.engine.disk != nil {
		tx.record = e.append(tx.record)
	}
}
