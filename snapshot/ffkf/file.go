package ffkf

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
)

// fileMagic does not survive a transfer that takes the file for text.
const fileMagic = "\x89" + magic + "\r\n"

// ErrNotAFile is the error of a file that does not start as one.
var ErrNotAFile = errors.New("not a backup or an FFKF file of ffkv, or damaged at its start")

// WriteFile writes the pages of a dump as a file.
func WriteFile(w io.Writer, next Source) error {
	buf := append([]byte(fileMagic), version)
	for {
		p, err := next()
		if err != nil {
			return err
		}
		buf = append(le.AppendUint32(buf, uint32(len(p.binary))), p.binary...)
		if _, err := w.Write(buf); err != nil || p.last {
			return err
		}
		buf = buf[:0]
	}
}

// ReadFile returns the pages of a file. The last comes only once every byte has been checked.
func ReadFile(r io.Reader) Source {
	f := &fileReader{file: bufio.NewReader(r)}
	return func() (Page, error) {
		if f.offset == 0 {
			if err := f.readMagic(); err != nil {
				return Page{}, err
			}
		}
		start := f.offset
		p, err := f.readPage()
		if errors.Is(err, ErrOtherDump) || errors.Is(err, ErrOutOfOrder) {
			err = damaged(err.Error())
		}
		if errors.Is(err, ErrDamaged) {
			err = fmt.Errorf("%w, in the page at offset %d", err, start)
		}
		return p, err
	}
}

type fileReader struct {
	file     *bufio.Reader
	offset   int64
	buf      []byte
	verifier Verifier
}

func (f *fileReader) read(n int) ([]byte, error) {
	f.buf = slices.Grow(f.buf[:0], n)[:n]
	got, err := io.ReadFull(f.file, f.buf)
	if f.offset += int64(got); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = damaged("the file is cut short")
	}
	return f.buf, err
}

func (f *fileReader) readMagic() error {
	switch start, err := f.read(len(fileMagic) + 1); {
	case err != nil && !errors.Is(err, ErrDamaged):
		return err
	case err != nil, string(start[:len(fileMagic)]) != fileMagic:
		return ErrNotAFile
	case start[len(fileMagic)] != version:
		return ErrVersion
	}
	return nil
}

func (f *fileReader) readPage() (p Page, err error) {
	data, err := f.read(4)
	if err != nil {
		return p, err
	}
	if le.Uint32(data) > MaxChunkSize {
		return p, damaged("wrong length")
	}
	if data, err = f.read(int(le.Uint32(data))); err != nil {
		return p, err
	}
	if p, err = f.verifier.Add(data); err != nil || !p.last {
		return p, err
	}
	switch _, err := f.file.ReadByte(); {
	case err == nil:
		return p, damaged("something follows the last page")
	case !errors.Is(err, io.EOF):
		return p, err
	}
	return p, nil
}
