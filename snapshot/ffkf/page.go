// Package ffkf is the format in which data travels. A dump is a header page and
// then data pages, each bounded, checksummed and named by its dump and its
// place, with a digest of the whole at the end. It holds one filter, or a stream
// of bytes such as a backup. A chunk is a page as printable text, and a file is
// the pages of one dump. docs/ffkf.md specifies every byte.
package ffkf

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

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

// Why a page cannot be read.
var (
	ErrForeign = errors.New("chunk is not in ffkv's FFKF format; a RedisBloom dump cannot be loaded, so add its items again instead")
	ErrVersion = errors.New("this ffkv does not know that FFKF version: it is damaged, or needs a newer ffkv")
	ErrDamaged = errors.New("the dump is damaged")
)

func damaged(problem string) error { return fmt.Errorf("%w: %s", ErrDamaged, problem) }

// Digest identifies the contents of a dump.
type Digest [16]byte

// Page is one decoded page.
type Page struct {
	Dump     uint64
	Index    int
	last     bool
	payload  []byte
	digest   Digest // only on the last page
	checksum uint32
	binary   []byte // only from a Verifier
}

// Last reports whether the page ends its dump.
func (p Page) Last() bool { return p.last }

// Payload is what the page holds, decompressed.
func (p Page) Payload() []byte { return p.payload }

// Binary is the form in which a [Verifier] got the page.
func (p Page) Binary() []byte { return p.binary }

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

// pack returns nil unless compression saves a third. What saves less, such as a filter that
// is a tenth full, is slower to unpack than to send. A sample shows most of that.
func pack(room, payload []byte) []byte {
	const sampleSize = 8 << 10
	if len(payload) > sampleSize && pack(room, payload[:sampleSize]) == nil {
		return nil
	}
	if packed := s2.EncodeSnappy(room, payload); 3*len(packed) < 2*len(payload) {
		return packed
	}
	return nil
}

// append encodes the page, compressed if that pays.
func (p Page) append(dst []byte) []byte {
	var flags byte
	if p.last {
		flags = flagLast
	}
	start := len(dst)
	dst = slices.Grow(dst, pageHeaderSize+s2.MaxEncodedLen(len(p.payload))+len(p.digest)+checksumSize)
	dst = le.AppendUint32(le.AppendUint64(dst, p.Dump), uint32(p.Index))
	if packed := pack(dst[len(dst)+1:cap(dst)], p.payload); packed != nil {
		dst = append(append(dst, flags|flagCompressed), packed...)
	} else {
		dst = append(append(dst, flags), p.payload...)
	}
	if p.last {
		dst = append(dst, p.digest[:]...)
	}
	return le.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// parsePage decodes a page in binary form. The result points into data or, if it has room, buf.
func parsePage(data, buf []byte) (Page, error) {
	end := len(data) - checksumSize
	if end < pageHeaderSize || le.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return Page{}, damaged("checksum mismatch")
	}
	flags := data[pageHeaderSize-1]
	p := Page{
		Dump: le.Uint64(data), Index: int(le.Uint32(data[8:])), last: flags&flagLast != 0,
		payload: data[pageHeaderSize:end], checksum: le.Uint32(data[end:]),
	}
	if flags&^(flagLast|flagCompressed) != 0 || p.last && len(p.payload) < len(p.digest) {
		return Page{}, damaged("page fields are out of range")
	}
	if p.last {
		split := len(p.payload) - len(p.digest)
		p.payload, p.digest = p.payload[:split], Digest(p.payload[split:])
	}
	if flags&flagCompressed != 0 {
		size, err := s2.DecodedLen(p.payload)
		if err == nil && size <= MaxChunkSize {
			p.payload, err = s2.Decode(buf, p.payload)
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

// DecodeChunk returns the binary form of a page in text form.
func DecodeChunk(chunk []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(chunk, []byte(magic))
	switch {
	case len(chunk) == 0:
		return nil, errors.New("chunk is empty; the closing reply of SCANDUMP is not loaded")
	case !ok:
		return nil, ErrForeign
	case len(chunk) > MaxChunkSize || len(rest) == 0:
		return nil, damaged("wrong length")
	case rest[0] != version:
		return nil, ErrVersion
	}
	data, err := text.AppendDecode(nil, rest[1:])
	if err != nil {
		return nil, damaged(err.Error())
	}
	return data, nil
}

// ParseChunk decodes a page in text form.
func ParseChunk(chunk []byte) (Page, error) {
	data, err := DecodeChunk(chunk)
	if err != nil {
		return Page{}, err
	}
	p, err := parsePage(data, nil)
	if p.Index >= 1<<indexBits-1 {
		return Page{}, damaged("no iterator can name the page")
	}
	return p, err
}
