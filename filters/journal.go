package filters

import "encoding/binary"

var le = binary.LittleEndian

// changeOp names a kind of change. Each filter type numbers its own, from 1.
type changeOp uint8

// runHeaderSize covers an op (1 byte), a sub-filter (2) and a body length (5).
const runHeaderSize = 8

// journal collects changes as runs: consecutive changes of one kind to one
// sub-filter share a header.
type journal struct {
	changes  []byte
	runTag   uint64 // the open run's op and sub-filter, or 0
	runStart int
}

// Changes encodes what the last operation changed, for [Filter.Apply]. It is
// empty if nothing did.
func (j *journal) Changes() []byte {
	j.endRun()
	return j.changes
}

func (j *journal) reset() { j.changes, j.runTag = j.changes[:0], 0 }

// run makes sure that what is appended to j.changes next joins a run of op.
func (j *journal) run(op changeOp, subFilter int) {
	if tag := uint64(op) | uint64(subFilter)<<8; tag != j.runTag {
		j.startRun(tag)
	}
}

// single logs a change that has a run to itself.
func (j *journal) single(op changeOp, subFilter int, fields ...uint64) {
	j.run(op, subFilter)
	for _, field := range fields {
		j.changes = le.AppendUint64(j.changes, field)
	}
	j.endRun()
}

// appendShort adds two numbers to the open run, each cut to a length in bytes.
func (j *journal) appendShort(first uint64, firstBytes int, second uint64, secondBytes int) {
	n := len(j.changes) + firstBytes
	changes := le.AppendUint64(j.changes, first)[:n]
	j.changes = le.AppendUint64(changes, second)[:n+secondBytes]
}

func (j *journal) startRun(tag uint64) {
	j.endRun()
	j.runTag, j.runStart = tag, len(j.changes)
	j.changes = le.AppendUint64(j.changes, 0)
}

func (j *journal) endRun() {
	if j.runTag != 0 {
		length := len(j.changes) - j.runStart - runHeaderSize
		le.PutUint64(j.changes[j.runStart:], j.runTag|uint64(length)<<24)
		j.runTag = 0
	}
}

// eachRun calls apply for every run of changes.
func eachRun(changes []byte, apply func(op changeOp, subFilter int, body []byte) error) error {
	for len(changes) > 0 {
		if len(changes) < runHeaderSize {
			return malformed("change is cut short")
		}
		header, rest := le.Uint64(changes), changes[runHeaderSize:]
		length := header >> 24
		if length > uint64(len(rest)) {
			return malformed("change is cut short")
		}
		if err := apply(changeOp(header), int(uint16(header>>8)), rest[:length]); err != nil {
			return err
		}
		changes = rest[length:]
	}
	return nil
}

// readFields decodes the body of a [journal.single], and reports whether it
// had exactly that many fields.
func readFields(body []byte, fields ...*uint64) bool {
	if len(body) != 8*len(fields) {
		return false
	}
	for i, field := range fields {
		*field = le.Uint64(body[8*i:])
	}
	return true
}
