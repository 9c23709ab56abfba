package store

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Keys are big-endian, so that they sort as their numbers do.
var be = binary.BigEndian

// Databases is how many there are.
const Databases = 16

const (
	// A space is one generation of a database. It has two sections.
	prefixSpace   = 's'
	sectionNames  = 'n'
	sectionBodies = 'o'
	sectionSize   = 1 + 1 + 8 + 1
)

var markKey = []byte{'m'}

func appendSpace(dst []byte, db int, generation uint64) []byte {
	return be.AppendUint64(append(dst, prefixSpace, byte(db)), generation)
}

// appendKey appends a key of a database's generation at the mark.
func (m *Mark) appendKey(dst []byte, db int, section byte, number uint64, rest []byte) []byte {
	return append(be.AppendUint64(append(appendSpace(dst, db, m.Generations[db]), section), number), rest...)
}

// Mark says where a checkpoint stands.
type Mark struct {
	// Position is the place in the log from which records are not included.
	Position uint64
	// NextID is above every body's id so far.
	NextID uint64
	// Seed selects the hash that names and fields are sorted by.
	Seed uint64
	// Generations counts how often each database has been emptied. What it held
	// in an earlier generation is deleted as one range.
	Generations [Databases]uint64
}

func (m Mark) append(dst []byte) []byte {
	dst, _ = binary.Append(be.AppendUint32(dst, formatVersion), be, m) // It fails only for a type of no fixed size.
	return dst
}

func parseMark(value []byte) (m Mark, err error) {
	if len(value) >= 4 && be.Uint32(value) > formatVersion {
		return m, fmt.Errorf("format version %d needs a newer ffkv", be.Uint32(value))
	}
	if len(value) != 4+binary.Size(m) || be.Uint32(value) != formatVersion {
		return m, ErrMalformed
	}
	_, err = binary.Decode(value[4:], be, &m)
	// No store counts so far, and each of them must go on without wrapping round.
	if max(m.Position, m.NextID, slices.Max(m.Generations[:])) > math.MaxInt64 {
		return m, ErrMalformed
	}
	return m, err
}

// Key is what is stored under a name.
type Key struct {
	Hash     uint64
	Name     []byte
	Kind     uint8
	Deadline int64
	// Body is the id of the value's body, or 0 if the value is Small.
	Body  uint64
	Small []byte
}

func (k Key) appendValue(dst []byte) []byte {
	dst = binary.AppendUvarint(append(dst, k.Kind), uint64(k.Deadline))
	return append(binary.AppendUvarint(dst, k.Body), k.Small...)
}

func (k *Key) parseValue(value []byte) bool {
	if len(value) == 0 {
		return false
	}
	deadline, n := binary.Uvarint(value[1:])
	if n <= 0 {
		return false
	}
	id, m := binary.Uvarint(value[1+n:])
	if m <= 0 {
		return false
	}
	k.Kind, k.Deadline, k.Body, k.Small = value[0], int64(deadline), id, value[1+n+m:]
	return k.Deadline >= 0 && (id == 0 || len(k.Small) == 0)
}
