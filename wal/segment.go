package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	segmentMagic      = "FFKW"
	formatVersion     = 1
	segmentHeaderSize = 32
	saltOffset        = 24
	minSegmentSize    = 512
	// prefillSize is how far ahead small frames write zeros. Syncing space that
	// already has blocks spares the filesystem a journal commit.
	prefillSize = 256 << 10
	smallFrame  = prefillSize / 16
	// draftName is a segment that is being made.
	draftName = "next.tmp"

	writeCategory = vfs.WriteCategoryUnspecified
)

// segment is one file of the log. Its size is fixed when it is made, so that a
// file that has been cut short cannot pass for a crash.
type segment struct {
	path   string
	number uint64
	start  Position
	size   int64
	salt   uint32
}

func segmentPath(fs vfs.FS, dir string, number uint64) string {
	return fs.PathJoin(dir, fmt.Sprintf("%06d.log", number))
}

// listSegments returns the segment numbers in order.
func listSegments(fs vfs.FS, dir string) ([]uint64, error) {
	names, err := fs.List(dir)
	var numbers []uint64
	for _, name := range names {
		digits, isLog := strings.CutSuffix(name, ".log")
		if number, err := strconv.ParseUint(digits, 10, 64); isLog && err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (s segment) damage(offset int64, problem string) error {
	return &DamageError{Path: s.path, Offset: offset, Problem: problem}
}

// createSegment makes a segment appear whole or not at all, from a file of the given name.
// The caller syncs the directory.
func createSegment(o Options, name string, number uint64, start Position, size int64) (segment, error) {
	s := segment{segmentPath(o.FS, o.Dir, number), number, start, size, rand.Uint32() | 1}
	draft := o.FS.PathJoin(o.Dir, name)
	err := s.writeEmpty(o.FS, draft, name == spareName)
	if err == nil {
		err = o.FS.Rename(draft, s.path)
	}
	if err != nil {
		_ = o.FS.Remove(draft) // It may hold much of the disk. The next draft replaces it too.
	}
	return s, err
}

func (s segment) writeEmpty(fs vfs.FS, path string, reuse bool) (err error) {
	header := le.AppendUint32([]byte(segmentMagic), formatVersion)
	header = le.AppendUint64(le.AppendUint64(header, uint64(s.start)), uint64(s.size))
	header = le.AppendUint32(header, s.salt)
	header = le.AppendUint32(header, crc32.Checksum(header, castagnoli))

	var file vfs.File
	if reuse {
		file, err = fs.OpenReadWrite(path, writeCategory)
	} else {
		file, err = fs.Create(path, writeCategory)
	}
	if err != nil {
		return err
	}
	if err = allocate(file, s.size); err == nil {
		_, err = file.WriteAt(header, 0)
	}
	if err == nil {
		_, err = file.WriteAt([]byte{0}, s.size-1)
	}
	return errors.Join(err, syncAndClose(file))
}

// readSegmentHeader also checks that the file has the size that it declares.
func readSegmentHeader(fs vfs.FS, dir string, number uint64) (segment, error) {
	s := segment{path: segmentPath(fs, dir, number), number: number}
	info, err := fs.Stat(s.path)
	if err != nil {
		return s, err
	}
	header := make([]byte, min(segmentHeaderSize, info.Size()))
	if err := readFile(fs, s.path, header); err != nil {
		return s, err
	}
	if len(header) < segmentHeaderSize || string(header[:4]) != segmentMagic ||
		le.Uint32(header[28:]) != crc32.Checksum(header[:28], castagnoli) {
		return s, s.damage(0, "damaged segment header")
	}
	if version := le.Uint32(header[4:]); version != formatVersion {
		return s, fmt.Errorf("%s: format version %d needs a newer ffkv; nothing was changed", s.path, version)
	}
	s.start, s.size, s.salt = Position(le.Uint64(header[8:])), int64(le.Uint64(header[16:])), le.Uint32(header[saltOffset:])
	if info.Size() != s.size || s.size < segmentHeaderSize+frameHeaderSize {
		return s, s.damage(info.Size(), fmt.Sprintf("segment of %d bytes ends", s.size))
	}
	return s, nil
}

func readFile(fs vfs.FS, path string, into []byte) error {
	file, err := fs.Open(path)
	if err != nil {
		return err
	}
	_, err = io.ReadFull(file, into)
	return errors.Join(err, file.Close())
}

func syncAndClose(file vfs.File) error { return errors.Join(file.Sync(), file.Close()) }

// SyncDir makes a directory's entries durable.
func SyncDir(fs vfs.FS, dir string) error {
	file, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}

// segmentWriter appends frames to a segment.
type segmentWriter struct {
	segment
	file      vfs.File
	offset    int64
	prefilled int64
	sparse    bool // it is a copy with holes that the disk has no space for, so it takes only its end frame
}

func openSegmentWriter(fs vfs.FS, s segment, offset int64) (*segmentWriter, error) {
	file, err := fs.OpenReadWrite(s.path, writeCategory)
	return &segmentWriter{segment: s, file: file, offset: offset}, err
}

// room is how many bytes of frames need no more space.
func (w *segmentWriter) room() int64 {
	if w.sparse {
		return 0
	}
	return w.size - w.offset - frameHeaderSize
}

// fits leaves room for the frame that ends the segment.
func (w *segmentWriter) fits(frameSize int) bool {
	return w.offset+int64(frameSize)+frameHeaderSize <= w.size
}

// write takes a frame whose first bytes are left for its header.
func (w *segmentWriter) write(frame []byte, h frameHeader) error {
	h.payloadCRC = crc32.Checksum(frame[frameHeaderSize:], castagnoli)
	h.put(frame, w.salt)
	_, err := w.file.WriteAt(frame, w.offset)
	w.offset += int64(len(frame))
	return err
}

func (w *segmentWriter) prefill() error {
	if w.offset < w.prefilled {
		return nil
	}
	w.prefilled = min(w.offset+prefillSize, w.size)
	return w.erase(w.prefilled)
}

// erase writes zeros from the next frame's place up to end.
func (w *segmentWriter) erase(end int64) error {
	for at := w.offset; at < end; at += prefillSize {
		if _, err := w.file.WriteAt(zeros[:min(prefillSize, end-at)], at); err != nil {
			return err
		}
	}
	return nil
}

// rewrite writes what lies from an offset up to the next frame's place again. After a
// failed sync, the system may still show bytes that it will never write on its own.
func (w *segmentWriter) rewrite(from int64) error {
	buf := make([]byte, min(prefillSize, w.offset-from))
	for at := from; at < w.offset; at += prefillSize {
		piece := buf[:min(prefillSize, w.offset-at)]
		_, err := w.file.ReadAt(piece, at)
		if err == nil {
			_, err = w.file.WriteAt(piece, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish records that the log goes on, from end, in a segment that already
// exists. Without that frame, the loss of the newest segment would not show.
func (w *segmentWriter) finish(end Position) error {
	err := w.write(make([]byte, frameHeaderSize), frameHeader{length: endOfSegment, start: end, synced: end})
	if err == nil {
		err = w.file.SyncData()
	}
	return errors.Join(err, w.file.Close())
}
