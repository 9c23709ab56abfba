package engine

import (
	"bytes"
	"math/bits"
)

// maxPacked bounds the search for a field.
const maxPacked = 128

// packed is the small value of a hash or a set: names and values in turn, each after its length.
type packed []byte

// packedField is the bytes of a field or, if it is missing, the empty stretch at the end.
type packedField struct {
	start, end int
	value      []byte
}

func packedSize(name, value []byte) int { return prefixedSize(name) + prefixedSize(value) }

// prefixedSize is what appendBytes takes.
func prefixedSize(data []byte) int { return (bits.Len(uint(len(data))|1)+6)/7 + len(data) }

func (p packed) cut() (name, value []byte, rest packed) {
	name, rest, _ = cutBytes(p)
	value, rest, _ = cutBytes(rest)
	return name, value, rest
}

func (p packed) each(visit fieldVisitor) {
	for len(p) > 0 {
		name, value, rest := p.cut()
		visit(name, value)
		p = rest
	}
}

// count checks bytes from a checkpoint, which the other methods trust.
func (p packed) count() (fields uint8, ok bool) {
	pieces := 0
	for ok = true; len(p) > 0 && ok; pieces++ {
		_, p, ok = cutBytes(p)
	}
	return uint8(pieces / 2), ok && pieces%2 == 0 && pieces > 0 && pieces <= 2*maxPacked
}

func (p packed) nth(n int) (name []byte) {
	for range n + 1 {
		name, _, p = p.cut()
	}
	return name
}

func (p packed) find(wanted []byte) packedField {
	for start, end := 0, 0; start < len(p); start = end {
		var name, value []byte
		// Nearly all lengths are one byte, and each step waits for the one before.
		if at := start + 1 + int(p[start]); p[start] < 0x80 && p[at] < 0x80 {
			end = at + 1 + int(p[at])
			name, value = p[start+1:at], p[at+1:end:end]
		} else {
			var rest packed
			name, value, rest = p[start:].cut()
			end = len(p) - len(rest)
		}
		// Names often differ only at the end.
		if n := len(name); n == len(wanted) && (n == 0 || name[n-1] == wanted[n-1]) && bytes.Equal(name, wanted) {
			return packedField{start, end, value}
		}
	}
	return packedField{start: len(p), end: len(p)}
}

// putPacked changes nothing if the field does not fit.
func (o *object) putPacked(name, value []byte) (added, fits bool) {
	at, size := packed(o.small()).find(name), packedSize(name, value)
	if added = at.start == at.end; added && o.packedLen == maxPacked || len(o.small())-(at.end-at.start)+size > maxSmall {
		return false, false
	}
	if appendBytes(appendBytes(o.splice(at.start, at.end, size)[:0], name), value); added {
		o.packedLen++
	}
	return added, true
}
