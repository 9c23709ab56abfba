package store

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Keys are big-endian, so that they sort as their numbers do.
var be = binary.BigEndian

// Databases is how many there are. The last is not for clients.
const Databases = 17

// Class keeps filters apart from the other types, so that a start can read them alone.
type Class uint8

// The classes.
const (
	Filters Class = iota
	Exact
)

const (
	prefixSpace = 's'
	// A space has these sections.
	sectionFilterNames  = 'f'
	sectionFilterBodies = 'g'
	sectionNames        = 'n'
	sectionBodies       = 'o'
	sectionTimers       = 't'
	sectionSize         = 1 + 1 + 8 + 1
)

func (c Class) names() byte  { return [...]byte{sectionFilterNames, sectionNames}[c] }
func (c Class) bodies() byte { return [...]byte{sectionFilterBodies, sectionBodies}[c] }

var markKey = []byte{'m'}

// Space is one generation of a database.
type Space struct {
	DB         int
	Generation uint64
}

func appendSpace(dst []byte, db int, generation uint64) []byte {
	return be.AppendUint64(append(dst, prefixSpace, byte(db)), generation)
}

func (s Space) appendSection(dst []byte, section byte) []byte {
	return append(appendSpace(dst, s.DB, s.Generation), section)
}

func (s Space) appendKey(dst []byte, section byte, number uint64, rest []byte) []byte {
	return append(be.AppendUint64(s.appendSection(dst, section), number), rest...)
}

// cutKey takes a key that is long enough.
func cutKey(key []byte) (number uint64, rest []byte) {
	return be.Uint64(key[sectionSize:]), key[sectionSize+8:]
}

// Body names a value that is stored in parts.
type Body struct {
	Class Class
	ID    uint64
}

func (s Space) body(b Body) span {
	return span{s.appendKey(nil, b.Class.bodies(), b.ID, nil), s.appendKey(nil, b.Class.bodies(), b.ID+1, nil)}
}

// Timer says that an Exact key has a deadline.
type Timer struct {
	Deadline int64
	Name     []byte
}

// Census is how many keys a database has, and how many of them have a deadline.
type Census struct{ Keys, Expiring int64 }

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
	Census      [Databases]Census
}

// Space is a database's generation at the mark.
func (m *Mark) Space(db int) Space { return Space{db, m.Generations[db]} }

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
	if max(m.Position, m.NextID, slices.Max(m.Generations[:])) > math.MaxInt64 ||
		slices.ContainsFunc(m.Census[:], func(c Census) bool { return c.Expiring < 0 || c.Expiring > c.Keys }) {
		return m, ErrMalformed
	}
	return m, err
}

// Key is what is stored under a name.
type Key struct {
	Class    Class
	Hash     uint64
	Name     []byte
	Kind     uint8
	Deadline int64
	// Body is the id of the value's body, or 0 if the value is Small.
	Body  uint64
	Small []byte
	// Length counts the fields or the bytes of an Exact body, and Size is about how much memory it would take.
	Length, Size uint64
}

func (k Key) appendValue(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(append(dst, k.Kind), uint64(k.Deadline)), k.Body)
	if k.Body != 0 && k.Class == Exact {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, k.Length), k.Size)
	}
	return append(dst, k.Small...)
}

func (k *Key) parseValue(value []byte) (sound bool) {
	if sound = len(value) > 0; !sound {
		return false
	}
	k.Kind, value = value[0], value[1:]
	number := func() uint64 {
		n, size := binary.Uvarint(value)
		sound, value = sound && size > 0 && n <= math.MaxInt64, value[max(size, 0):]
		return n
	}
	if k.Deadline, k.Body = int64(number()), number(); k.Body != 0 && k.Class == Exact {
		k.Length, k.Size = number(), number()
	}
	k.Small = value
	return sound && (k.Body == 0 || len(k.Small) == 0)
}
