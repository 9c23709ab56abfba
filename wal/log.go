// Package wal is a segmented write-ahead log of opaque records, with group commit.
//
// A record is appended to a buffer and gets a position. Waiting for a position
// writes the buffer as one frame, for every caller at once. Frames fill
// segments, which are numbered files that a checkpoint lets go of.
//
//	segment: header | frame | frame | ... | end frame | zeros
//	frame:   checksums | length | start position | synced position | records
//
// The disk may lose, tear or reorder anything that has not been synced, and
// nothing else. Each frame records how far the log was synced before it, which
// tells a torn tail, to be dropped, from damage, to be refused. A failed write
// or sync is never retried: the log fails for good. docs/formats.md has the bytes.
package wal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Position counts the bytes of records since the log began.
type Position uint64

// ErrClosed is the error of waiting for a record that came after Close.
var ErrClosed = errors.New("the log is closed")

// Options says where a log is and how it commits.
type Options struct {
	FS  vfs.FS
	Dir string
	// Deferred makes Wait return once records are written to the operating
	// system. They are synced within a second.
	Deferred bool
	// SegmentSize is the most that a segment takes, unless one frame needs more.
	// Zero means 64 MiB.
	SegmentSize int64
	// OnFailure, if set, is called once, when a write or a sync fails.
	OnFailure func(error)
	// OnSync, if set, is told how long each sync of records took. Calls may overlap.
	OnSync func(time.Duration)
}

func (o Options) largestSegment() int64 { return cmp.Or(o.SegmentSize, 64<<20) }

// segmentSize lets segments grow with the traffic, so that a quiet log is
// small and quick to read.
func (o Options) segmentSize(previousUse int64) int64 {
	largest := o.largestSegment()
	return max(minSegmentSize, min(largest, max(largest/64, min(4*previousUse, o.available()/4))))
}

// maxKeptBuffer is the largest buffer that is kept between groups.
const maxKeptBuffer = 4 << 20

// Log is an open log. Its methods may be called concurrently.
type Log struct {
	opts Options

	// Positions, which only grow. committed is synced, or written if Deferred.
	end, committed, synced atomic.Uint64
	// roomEnd is the position up to which the log has its disk space.
	roomEnd  atomic.Int64
	hasSpare atomic.Bool

	// mu guards the next group, and whose turn it is to write.
	mu      sync.Mutex
	group   []byte // room for a frame header, then records
	writing bool
	err     error
	// Those who wait for a position up to taken are riders of the group that is being written. The rest queue.
	taken         Position
	riders, queue *sync.Cond

	crowd crowd

	// These belong to whoever set writing.
	segment *segmentWriter
	buffer  []byte // for the group after the next
	written Position
	vouched Position // the synced position in the last frame

	syncer *syncer // nil unless Deferred
}

func startLog(opts Options, segment *segmentWriter, end, vouched Position) *Log {
	l := &Log{opts: opts, segment: segment, written: end, vouched: vouched, group: make([]byte, frameHeaderSize)}
	l.riders, l.queue, l.crowd.complete = sync.NewCond(&l.mu), sync.NewCond(&l.mu), make(chan struct{}, 1)
	l.end.Store(uint64(end))
	l.committed.Store(uint64(end))
	l.synced.Store(uint64(end))
	if l.makeSpare(); opts.Deferred {
		l.syncer = newSyncer(l)
		go l.syncer.run()
	}
	return l
}

// Append adds a record, which is replayed whole or not at all, and returns the
// position to wait for. It does no I/O.
func (l *Log) Append(record []byte) Position {
	l.mu.Lock()
	before := len(l.group)
	l.group = append(binary.AppendUvarint(l.group, uint64(len(record))), record...)
	end := l.end.Add(uint64(len(l.group) - before))
	l.mu.Unlock()
	return Position(end)
}

// End is the position after the last appended record.
func (l *Log) End() Position { return Position(l.end.Load()) }

// Backlog is how many bytes of records are yet to be committed.
func (l *Log) Backlog() uint64 {
	committed := l.committed.Load()
	return l.end.Load() - committed
}

// Committed reports whether every record up to pos is.
func (l *Log) Committed(pos Position) bool { return l.committed.Load() >= uint64(pos) }

// Wait blocks until every record up to pos is committed. The first waiter
// writes for all who queue behind it, so one sync serves many connections.
func (l *Log) Wait(pos Position) error {
	if l.Committed(pos) {
		return nil
	}
	l.arrive()
	return l.takeTurn(pos, func() error {
		l.gather()
		return l.commitGroup()
	})
}

// Commit is Wait for a caller that has gathered a group itself. It does not hold the write back for others.
func (l *Log) Commit(pos Position) error {
	if l.Committed(pos) {
		return nil
	}
	return l.takeTurn(pos, l.commitGroup)
}

func (l *Log) commitGroup() error {
	defer l.crowd.count(l.crowd.waiting.Swap(0))
	return l.flush(!l.opts.Deferred)
}

// Sync makes every record so far durable, even if the log is Deferred.
func (l *Log) Sync() error {
	return l.takeTurn(always, l.syncAndVouch)
}

func (l *Log) syncAndVouch() error {
	if err := l.flush(true); err != nil || l.vouched == l.written || l.segment.sparse {
		return err
	}
	return l.vouch()
}

// Rotate starts a new segment, so that Discard can remove all before it. It
// does nothing on a disk that has no space for one.
func (l *Log) Rotate() error {
	return l.takeTurn(always, func() error {
		if l.written == l.segment.start || !l.hasSpare.Load() {
			return nil
		}
		return l.rotate(0)
	})
}

// Discard removes the segments that hold nothing from pos on. Calls must not overlap.
func (l *Log) Discard(pos Position) error {
	fs, dir := l.opts.FS, l.opts.Dir
	needed, err := segmentsFrom(fs, dir, pos)
	if err != nil {
		return err
	}
	numbers, err := listSegments(fs, dir)
	for _, number := range numbers {
		if number < needed[0].number {
			err = errors.Join(err, fs.Remove(segmentPath(fs, dir, number)))
		}
	}
	return err
}

// Close syncs the log and seals it: from then on no frame can pass for a torn
// tail. It is called once, and waits for a new position must be over.
func (l *Log) Close() error {
	if l.syncer != nil {
		l.syncer.stop()
	}
	err := l.takeTurn(always, func() error {
		if err := l.syncAndVouch(); err != nil {
			return err
		}
		return l.segment.file.SyncData()
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refuseWith(cmp.Or(l.err, ErrClosed))
	return errors.Join(err, l.segment.file.Close())
}

// flush writes the waiting group, and commits it.
func (l *Log) flush(sync bool) error {
	l.mu.Lock()
	frame := l.group
	l.group = slices.Grow(l.buffer[:0], frameHeaderSize)[:frameHeaderSize]
	l.board()
	l.mu.Unlock()
	if l.buffer = frame; cap(frame) > maxKeptBuffer {
		l.buffer = nil
	}
	if len(frame) > frameHeaderSize {
		if err := l.writeFrame(frame); err != nil {
			return err
		}
	}
	if sync {
		if err := l.syncWritten(); err != nil {
			return err
		}
	} else {
		l.syncer.noteWritten(l.written)
	}
	l.committed.Store(uint64(l.written))
	return nil
}

func (l *Log) syncWritten() error {
	if l.synced.Load() == uint64(l.written) {
		return nil
	}
	if err := l.timedSync(l.segment.file); err != nil {
		return err
	}
	l.synced.Store(uint64(l.written))
	return nil
}

func (l *Log) timedSync(file vfs.File) error {
	if l.opts.OnSync != nil {
		defer func(started time.Time) { l.opts.OnSync(time.Since(started)) }(time.Now())
	}
	return file.SyncData()
}

func (l *Log) writeFrame(frame []byte) error {
	if !l.segment.fits(len(frame)) || l.segment.sparse {
		if err := l.rotate(len(frame)); err != nil {
			return err
		}
	}
	length := len(frame) - frameHeaderSize
	h := frameHeader{length: uint64(length), start: l.written, synced: Position(l.synced.Load())}
	if err := l.segment.write(frame, h); err != nil {
		return err
	}
	l.written, l.vouched = l.written+Position(length), h.synced
	if l.noteRoom(); !l.opts.Deferred && length > 0 && length < smallFrame {
		return l.segment.prefill()
	}
	return nil
}

// vouch writes a frame with no records, to say how far the log is synced.
func (l *Log) vouch() error { return l.writeFrame(make([]byte, frameHeaderSize)) }

// rotate moves to a new segment that can take a frame of the given size.
func (l *Log) rotate(frameSize int) error {
	if err := l.syncWritten(); err != nil {
		return err
	}
	old := l.segment
	next, err := l.nextSegment(frameSize)
	if NoSpace(err) && frameSize == 0 {
		return nil
	}
	if err == nil {
		err = SyncDir(l.opts.FS, l.opts.Dir)
	}
	if err != nil {
		return err
	}
	writer, err := openSegmentWriter(l.opts.FS, next, segmentHeaderSize)
	if err != nil {
		return err
	}
	l.segment, l.vouched = writer, l.written
	return old.finish(l.written)
}
