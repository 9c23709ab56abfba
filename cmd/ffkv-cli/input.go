package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// lullTime is how long a stream is quiet before whoever reads it gives up waiting for more.
const lullTime = 20 * time.Millisecond

// input is a file, or standard input for "-". A signal ends its reads.
type input struct {
	ctx  context.Context
	name string
	file *os.File
	// start and size are those of a regular file, which can be read again. A stream's size is -1.
	start, size int64
	// onLull is called when a stream has nothing more for now. Its error ends the stream.
	onLull func() error

	pieces chan piece // of a stream
	piece  piece
}

type piece struct {
	data []byte
	err  error
}

func openInput(ctx context.Context, path string) (in *input, err error) {
	in = &input{ctx: ctx, name: "standard input", file: os.Stdin, size: -1, onLull: func() error { return nil }}
	if path != "-" {
		in.name = path
		if in.file, err = unlessInterrupted(ctx, func() (*os.File, error) { return os.Open(path) }); err != nil {
			return nil, err
		}
	}
	info, err := in.file.Stat()
	if err == nil && info.Mode().IsRegular() {
		in.start, err = in.file.Seek(0, io.SeekCurrent)
		in.size = info.Size() - in.start
	}
	return in, err
}

func (in *input) close() { _ = in.file.Close() } // Nothing was written that is still wanted.

func (in *input) isStream() bool { return in.size < 0 }

// blame names the file in an error of its contents.
func (in *input) blame(err error) error {
	if _, named := errors.AsType[*os.PathError](err); err == nil || named || errors.Is(err, errInterrupted) {
		return err
	}
	return fmt.Errorf("%s: %w", in.name, err)
}

func (in *input) Read(p []byte) (int, error) {
	if err := interrupted(in.ctx); err != nil {
		return 0, err
	}
	if !in.isStream() {
		return in.file.Read(p)
	}
	if len(in.piece.data) == 0 && in.piece.err == nil {
		in.piece = in.nextPiece()
	}
	n := copy(p, in.piece.data)
	if in.piece.data = in.piece.data[n:]; n > 0 {
		return n, nil
	}
	return 0, in.piece.err
}

// nextPiece leaves the read to a goroutine, since a signal cannot end it.
func (in *input) nextPiece() piece {
	if in.pieces == nil {
		in.pieces = make(chan piece)
		go pump(in.file, in.pieces)
	}
	for lull := time.After(lullTime); ; {
		select {
		case <-lull:
			if err := in.onLull(); err != nil {
				return piece{err: err}
			}
		case <-in.ctx.Done():
			return piece{err: errInterrupted}
		case next := <-in.pieces:
			if next.err != nil {
				// Ctrl-C also ends the program that writes the stream, which may show first.
				time.Sleep(lullTime)
				next.err = cmp.Or(interrupted(in.ctx), next.err)
			}
			return next
		}
	}
}

// pump reads into one buffer while the other is in use.
func pump(r io.Reader, pieces chan<- piece) {
	const pieceSize = 256 << 10
	for buf, other := make([]byte, pieceSize), make([]byte, pieceSize); ; buf, other = other, buf {
		n, err := r.Read(buf)
		if pieces <- (piece{buf[:n], err}); err != nil {
			return
		}
	}
}

// rewind makes the next read start from the beginning. It first copies a stream,
// which must be unread, to a file that has no name.
func (in *input) rewind() (err error) {
	if in.isStream() {
		spool, err := os.CreateTemp("", "ffkv-cli-")
		if err != nil {
			return fmt.Errorf("%w; give --capacity, or set TMPDIR", err)
		}
		_ = os.Remove(spool.Name()) // Where an open file cannot be removed, it stays with the other temporary ones.
		bar := newProgress("reading", -1)
		defer bar.end()
		in.size, err = io.Copy(spool, bar.following(in))
		if in.file = spool; err != nil {
			return err
		}
	}
	_, err = in.file.Seek(in.start, io.SeekStart)
	return err
}
