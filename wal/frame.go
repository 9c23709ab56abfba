package wal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

const (
	frameHeaderSize = 32
	// endOfSegment, as a frame's length, says that the log goes on in the next segment.
	endOfSegment = ^uint64(0)
)

// frameHeader precedes each group of records.
type frameHeader struct {
	length     uint64
	start      Position // of the first record
	synced     Position // how far the log was synced when the frame was written
	payloadCRC uint32
}

// put encodes the header. The segment's salt seeds the checksum, so that bytes
// inside a record cannot pass for a frame.
func (h frameHeader) put(dst []byte, salt uint32) {
	le.PutUint32(dst[4:], h.payloadCRC)
	le.PutUint64(dst[8:], h.length)
	le.PutUint64(dst[16:], uint64(h.start))
	le.PutUint64(dst[24:], uint64(h.synced))
	le.PutUint32(dst, crc32.Update(salt, castagnoli, dst[4:frameHeaderSize]))
}

func decodeFrameHeader(src []byte, salt uint32) (h frameHeader, ok bool) {
	if len(src) < frameHeaderSize || le.Uint32(src) != crc32.Update(salt, castagnoli, src[4:frameHeaderSize]) {
		return h, false
	}
	h = frameHeader{le.Uint64(src[8:]), Position(le.Uint64(src[16:])), Position(le.Uint64(src[24:])), le.Uint32(src[4:])}
	return h, h.length == endOfSegment || h.start+Position(h.length) >= h.start
}

// zeros is never written to.
var zeros [prefillSize]byte

// usedLength is the length of data without its trailing zeros.
func usedLength(data []byte) int {
	const block = 4096
	for len(data) >= block && bytes.Equal(data[len(data)-block:], zeros[:block]) {
		data = data[:len(data)-block]
	}
	return len(bytes.TrimRight(data, "\x00"))
}
