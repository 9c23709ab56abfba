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
	index, start, end int
	value             []byte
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

func (p packed) len() (n int) {
	p.each(func(_, _ []byte) { n++ })
	return n
}

func (p packed) nth(n int) (name []byte) {
	for range n + 1 {
		name, _, p = p.cut()
	}
	return name
}

func (p packed) find(wanted []byte) (at packedField) {
	for ; at.end < len(p); at.index, at.start = at.index+1, at.end {
		name, value, rest := p[at.start:].cut()
		if at.end = len(p) - len(rest); bytes.Equal(name, wanted) {
			at.value = value
			break
		}
	}
	return at
}

// putPacked changes nothing if the field does not fit.
func (o *object) putPacked(name, value []byte) (added, fits bool) {
	at, size := packed(o.small()).find(name), packedSize(name, value)
	if at.index >= maxPacked || len(o.small())-(at.end-at.start)+size > maxSmall {
		return false, false
	}
	appendBytes(appendBytes(o.splice(at.start, at.end, size)[:0], name), value)
	return at.start == at.end, true
}
