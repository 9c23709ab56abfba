// Package ffkf is the format in which one filter travels: a header page and
// then data pages, each bounded, checksummed and named by its dump and its
// place, with a digest of the whole at the end. A chunk is a page as printable
// text. docs/ffkf.md specifies every byte.
package ffkf

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/s2"
)

const (
	magic   = "FFKF"
	version = '1'

	// MaxChunkSize bounds a chunk, and what a page may decompress to.
	MaxChunkSize = 1 << 20

	pageHeaderSize = 13
	checksumSize   = 4

	flagLast       = 1
	flagCompressed = 2

	// indexBits of an iterator count pages, and 32 more name the dump, which
	// keeps it exact in languages whose numbers are floats.
	indexBits = 21
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	text       = base64.RawURLEncoding.Strict()
)

// Why a chunk cannot be read.
var (
	ErrForeign = errors.New("chunk is not in ffkv's FFKF format; a RedisBloom dump cannot be loaded, so add its items again instead")
	ErrVersion = errors.New("chunk has an FFKF version that this ffkv does not know")
	ErrDamaged = errors.New("chunk is damaged")
)

func damaged(problem string) error { return fmt.Errorf("%w: %s", ErrDamaged, problem) }

// Digest identifies the contents of a filter.
type Digest [16]byte

// Page is one decoded page.
type Page struct {
	Dump     uint64
	Index    int
	last     bool
	payload  []byte
	digest   Digest // only on the last page
	checksum uint32
}

// Iterator is the number that goes with a page in SCANDUMP and LOADCHUNK.
type Iterator int64

// IteratorFor returns the iterator that is handed out with a dump's page.
func IteratorFor(dump uint64, index int) Iterator {
	return Iterator(uint32(dump))<<indexBits | Iterator(index+1)
}

// Handle is the part of the iterator that names its dump.
func (it Iterator) Handle() int64 { return int64(it >> indexBits) }

// Next is the index of the page that the iterator asks for.
func (it Iterator) Next() int { return int(it & (1<<indexBits - 1)) }

// append encodes the page, compressed if that pays. A full filter is noise.
func (p Page) append(dst []byte) []byte {
	var flags byte
	payload := p.payload
	if packed := s2.EncodeSnappy(nil, payload); len(packed) < len(payload)-len(payload)/8 {
		payload, flags = packed, flagCompressed
	}
	if p.last {
		flags |= flagLast
	}
	start := len(dst)
	dst = le.AppendUint32(le.AppendUint64(dst, p.Dump), uint32(p.Index))
	dst = append(append(dst, flags), payload...)
	if p.last {
		dst = append(dst, p.digest[:]...)
	}
	return le.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// ParsePage decodes a page in binary form, which it may keep pointing into.
func ParsePage(data []byte) (Page, error) {
	end := len(data) - checksumSize
	if end < pageHeaderSize || le.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return Page{}, damaged("checksum mismatch")
	}
	flags := data[pageHeaderSize-1]
	p := Page{
		Dump: le.Uint64(data), Index: int(le.Uint32(data[8:])), last: flags&flagLast != 0,
		payload: data[pageHeaderSize:end], checksum: le.Uint32(data[end:]),
	}
	if flags&^(flagLast|flagCompressed) != 0 || p.Index >= 1<<indexBits-1 || p.last && len(p.payload) < len(p.digest) {
		return Page{}, damaged("page fields are out of range")
	}
	if p.last {
		split := len(p.payload) - len(p.digest)
		p.payload, p.digest = p.payload[:split], Digest(p.payload[split:])
	}
	if flags&flagCompressed != 0 {
		size, err := s2.DecodedLen(p.payload)
		if err == nil && size <= MaxChunkSize {
			p.payload, err = s2.Decode(nil, p.payload)
		}
		if err != nil || size > MaxChunkSize {
			return Page{}, damaged("page does not decompress")
		}
	}
	return p, nil
}

// AppendChunk appends the text form of a page in binary form.
func AppendChunk(dst, page []byte) []byte {
	return text.AppendEncode(append(append(dst, magic...), version), page)
}

// ParseChunk decodes a page in text form.
func ParseChunk(chunk []byte) (Page, error) {
	rest, ok := bytes.CutPrefix(chunk, []byte(magic))
	switch {
	case len(chunk) == 0:
		return Page{}, errors.New("chunk is empty; the closing reply of SCANDUMP is not loaded")
	case !ok:
		return Page{}, ErrForeign
	case len(chunk) > MaxChunkSize || len(rest) == 0:
		return Page{}, damaged("wrong length")
	case rest[0] != version:
		return Page{}, ErrVersion
	}
	data, err := text.AppendDecode(nil, rest[1:])
	if err != nil {
		return Page{}, damaged(err.Error())
	}
	return ParsePage(data)
}
