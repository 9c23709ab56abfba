// Package items reads a filter's items from text, as people save it.
//
// A stray byte in an item is a false negative later. So whatever is only the
// file's form, such as its line ends, is dropped, and whatever may or may not
// belong to an item is an error that names the option that settles it.
package items

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes bounds a line, or a row of a CSV file.
const MaxLineBytes = 2 << 20

var errLongLine = fmt.Errorf("is longer than the limit of %d MiB", MaxLineBytes>>20)

// Format says how items lie in a file. The zero value is one a line.
type Format struct {
	// Column is a name in the header of a CSV file.
	Column string
	// Delimiter is found from the header, if it is 0.
	Delimiter rune
	// SkipLines are ignored at the start.
	SkipLines int
	// HeaderIsNext says that what follows them is the header, and no title.
	HeaderIsNext bool
	// Trim drops the spaces around an item.
	Trim bool
	// Verbatim keeps them, and takes any bytes.
	Verbatim bool
}

// Text drops a byte-order mark, turns UTF-16 that has one into UTF-8, and makes every line end LF.
func Text(r io.Reader) io.Reader { return &lineFeeds{r: withoutMark(r)} }

func withoutMark(r io.Reader) io.Reader {
	return transform.NewReader(r, encodings.BOMOverride(transform.Nop))
}

// Each visits the items, each of which is valid during its call.
func (f Format) Each(r io.Reader, visit func(item []byte) error) error {
	if f.Verbatim {
		r = withoutMark(r)
	} else {
		r = Text(r)
	}
	text := bufio.NewReaderSize(r, headBytes)
	if f.Column != "" {
		return f.eachInColumn(text, visit)
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, headBytes), MaxLineBytes)
	// After a failed read, what is left is not a last line.
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return bufio.ScanLines(data, atEOF && lines.Err() == nil)
	})
	line := 1
	for ; lines.Scan(); line++ {
		if line > f.SkipLines {
			if err := f.take(lines.Bytes(), line, visit); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d %w", line, errLongLine)
	}
	return lines.Err()
}

// byteOrderMark also comes in the middle of files that have been joined.
const byteOrderMark = "\ufeff"

// take visits an item, unless it is blank.
func (f *Format) take(item []byte, line int, visit func([]byte) error) error {
	if !f.Verbatim && !isPlain(item) {
		item = bytes.TrimPrefix(item, []byte(byteOrderMark))
		switch trimmed := bytes.TrimFunc(item, isBlank); {
		case !isText(item):
			return notText(item, line)
		case len(trimmed) < len(item) && len(trimmed) > 0 && !f.Trim:
			return fmt.Errorf("line %d has space around the item %.80q: give --trim to drop it, or --verbatim to keep it", line, item)
		default:
			item = trimmed
		}
	}
	if len(item) == 0 {
		return nil
	}
	return visit(item)
}

// isPlain is a quick test for ASCII that needs no other.
func isPlain(item []byte) bool {
	var outside byte
	for _, c := range item {
		outside |= c | (c - 1)
	}
	return outside < utf8.RuneSelf && len(item) > 0 && item[0] > ' ' && item[len(item)-1] > ' '
}

// isBlank takes in the zero-width space, and the end-of-file mark of DOS.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' || r == '\x1a' }

// isText also refuses U+FFFD, which is what a decoder leaves of damaged text.
func isText(data []byte) bool { return !bytes.ContainsAny(data, "\x00\ufffd\ufffe") }

func notText(data []byte, line int) error {
	return fmt.Errorf("line %d is not UTF-8 text, or is damaged: %.40q. Save the file as UTF-8, or as UTF-16 with a byte-order mark; "+
		"unpack a compressed one, or name it .gz or .zst; or give --verbatim to take the bytes as they are", line, data)
}

// lineFeeds turns CRLF, and the lone CR of spreadsheets on a Mac, into LF.
type lineFeeds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		switch {
		case c == '\r':
			kept = append(kept, '\n')
		case c != '\n' || !l.afterCR:
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}
