package wal

import (
	"errors"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A write that fails ends the log, so the log takes its disk space ahead, where
// a refusal does no harm: each segment's when it is made, and that of one spare
// file, which becomes the next segment if the disk has filled up meanwhile.
const (
	spareName    = "spare.tmp"
	largestSpare = 8 << 20
)

// NoSpace reports whether an error is that of a full disk or quota.
func NoSpace(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// allocate succeeds on a filesystem that cannot set space aside.
func allocate(file vfs.File, size int64) error {
	err := file.Preallocate(0, size)
	if !NoSpace(err) {
		return nil
	}
	// A full XFS refuses even what the file has already.
	if info, unknown := file.Stat(); unknown == nil && allocatedBytes(info) >= size {
		return nil
	}
	return err
}

func (o Options) spareSize() int64 { return max(minSegmentSize, min(o.largestSegment(), largestSpare)) }

// available is a great deal if the filesystem does not say.
func (o Options) available() int64 {
	if usage, err := o.FS.GetDiskUsage(o.Dir); err == nil {
		return int64(min(usage.AvailBytes, 1<<60))
	}
	return 1 << 60
}

// Available is how many bytes the disk has free.
func (l *Log) Available() int64 { return l.opts.available() }

// Fits reports whether so many more bytes of records can be committed: in space that
// the log has, less a margin for small records that are appended meanwhile, or
// else in half of what the disk has now, since their checkpoint needs as much.
// With a floor, they must leave that much free, and the spare unused.
func (l *Log) Fits(bytes, floor int64) bool {
	fits := int64(l.end.Load())+bytes <= l.roomEnd.Load()
	if !l.HasSpare() { // Free space may be of no use, without inodes or beyond a quota.
		return fits && floor == 0
	}
	return fits || l.Available() >= floor+int64(l.Backlog())+2*bytes+l.opts.spareSize()
}

// HasSpare reports whether the log could go on in a new segment, even on a full disk.
func (l *Log) HasSpare() bool { return l.hasSpare.Load() }

// Reserve makes the spare again if it has been used.
func (l *Log) Reserve() {
	// A failed attempt can take what little space there is.
	if !l.hasSpare.Load() && l.opts.available() >= 2*l.opts.spareSize() {
		_ = l.takeTurn(always, func() error { // A log that has failed needs no spare.
			l.makeSpare()
			return nil
		})
	}
}

func (l *Log) makeSpare() {
	fs, path := l.opts.FS, l.opts.FS.PathJoin(l.opts.Dir, spareName)
	// It has bytes if a crash came while it was being used.
	if info, err := fs.Stat(path); err == nil && info.Size() > 0 && fs.Remove(path) != nil {
		return
	}
	file, err := fs.OpenReadWrite(path, writeCategory)
	if err == nil {
		err = errors.Join(allocate(file, l.opts.spareSize()), file.Close())
	}
	l.hasSpare.Store(err == nil)
	l.noteRoom()
}

func (l *Log) noteRoom() {
	room := l.opts.spareSize()
	if !l.hasSpare.Load() {
		room = l.segment.room()
	}
	l.roomEnd.Store(int64(l.written) + room - l.opts.spareSize()/4)
}

// nextSegment can take a frame of the given size. Only then does it resort to the spare.
func (l *Log) nextSegment(frameSize int) (segment, error) {
	o, number := l.opts, l.segment.number+1
	least := int64(segmentHeaderSize + frameSize + frameHeaderSize)
	next, err := createSegment(o, draftName, number, l.written, max(least, o.segmentSize(l.segment.offset)))
	if NoSpace(err) && frameSize > 0 && l.hasSpare.Swap(false) {
		return createSegment(o, spareName, number, l.written, max(least, o.spareSize()))
	}
	return next, err
}
