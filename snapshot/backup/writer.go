// Package backup is the format of keys of any type, as one FFKF dump. Backups,
// migrations and the log's staged imports all use it.
//
//	header: type 3 | when it was taken
//	key:    kind | database | deadline | name | value | digest of the value
//	end:    kind 0
//
// A value is made of numbers, byte strings and filters, as its kind has it.
// docs/ffkf.md specifies every byte.
package backup

import (
	"encoding/binary"
	"slices"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

const (
	// dumpType stands where the dump of one filter has that filter's kind.
	dumpType   = 3
	headerSize = 1 + 8
	// filterPiece is how much of a filter is copied at a time.
	filterPiece = 64 << 10
)

var le = binary.LittleEndian

// Key is all of a key but its value.
type Key struct {
	Kind, DB uint8
	// Deadline is in milliseconds since 1970, or 0.
	Deadline int64
	Name     []byte
}

// Writer writes keys, each as a call of Key, its value, and a call of EndKey.
type Writer struct {
	stream  *ffkf.StreamWriter
	scratch []byte
}

// NewWriter starts a backup that was taken at a time, in milliseconds since 1970.
// It calls emit with each page in binary form, which is valid during the call.
func NewWriter(taken int64, emit func(page []byte) error) *Writer {
	return &Writer{stream: ffkf.NewStreamWriter(le.AppendUint64([]byte{dumpType}, uint64(taken)), emit)}
}

func (w *Writer) write(scratch []byte) {
	w.stream.Write(scratch)
	w.scratch = scratch[:0]
}

// Key starts a key.
func (w *Writer) Key(k Key) {
	w.write(binary.AppendUvarint(append(w.scratch, k.Kind, k.DB), uint64(k.Deadline)))
	w.Bytes(k.Name)
}

// Number writes a part of a value.
func (w *Writer) Number(n uint64) { w.write(binary.AppendUvarint(w.scratch, n)) }

// Bytes writes a part of a value.
func (w *Writer) Bytes(data []byte) {
	w.Number(uint64(len(data)))
	w.stream.Write(data)
}

// Filter writes a part of a value.
func (w *Writer) Filter(view *filters.View) {
	w.Bytes(view.Header())
	piece := int(min(view.Size(), filterPiece))
	for at := uint64(0); at < view.Size() && w.stream.Err() == nil; at += filterPiece {
		w.write(view.Read(slices.Grow(w.scratch, piece)[:piece], at))
	}
}

// Err is the first error of emit so far.
func (w *Writer) Err() error { return w.stream.Err() }

// EndKey returns Err.
func (w *Writer) EndKey(digest uint64) error {
	w.write(le.AppendUint64(w.scratch, digest))
	return w.stream.Err()
}

// Close ends the backup.
func (w *Writer) Close() error {
	w.write(append(w.scratch, 0))
	return w.stream.Close()
}
