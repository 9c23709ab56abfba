package lookup

import (
	"bytes"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
)

// BlockSize is what one lookup takes from the disk, unless a value is larger.
const BlockSize = 4 << 10

// Scratch is the memory of one caller's lookups. The zero value is ready.
type Scratch struct {
	stored, decoded []byte
	decoder         colblk.DataBlockDecoder
	iter            colblk.DataBlockIter
	hits, misses    int64
}

// Bytes is how much it keeps.
func (s *Scratch) Bytes() int { return cap(s.stored) + cap(s.decoded) }

// sized has room for a whole block at least, which also aligns it as the decoders need.
func sized(buffer []byte, size int) []byte {
	return slices.Grow(buffer[:0], max(size, 2*BlockSize))[:size]
}

func (s *Scratch) read(file io.ReaderAt, at block.Handle, checksum block.ChecksumType) ([]byte, error) {
	s.stored = sized(s.stored, int(at.Length)+block.TrailerLen)
	if _, err := file.ReadAt(s.stored, int64(at.Offset)); err != nil {
		return nil, err
	}
	if err := block.ValidateChecksum(checksum, s.stored, at); err != nil {
		return nil, err
	}
	data, compression := s.stored[:at.Length], block.CompressionIndicator(s.stored[at.Length])
	if compression == block.NoCompressionIndicator {
		return data, nil
	}
	size, err := block.DecompressedLen(compression, data)
	if err != nil {
		return nil, err
	}
	s.decoded = sized(s.decoded, size)
	return s.decoded, block.DecompressInto(compression, data, s.decoded)
}

// find goes by the first entry for a key, which is the newest.
func (s *Scratch) find(opts *pebble.Options, data, key []byte) ([]byte, result) {
	schema := opts.KeySchemas[opts.KeySchema]
	s.decoder.Init(schema, data)
	if s.iter.InitOnce(schema, opts.Comparer, nil); s.iter.Init(&s.decoder, block.NoTransforms) != nil {
		return nil, unknown
	}
	entry := s.iter.SeekGE(key, 0)
	if entry == nil || !bytes.Equal(entry.K.UserKey, key) {
		return nil, absent
	}
	switch entry.Kind() {
	case pebble.InternalKeyKindSet, pebble.InternalKeyKindSetWithDelete:
		return entry.InPlaceValue(), set
	case pebble.InternalKeyKindDelete:
		return nil, deleted
	}
	return nil, unknown
}
