package items

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

func (f *Format) eachInColumn(text *bufio.Reader, visit func([]byte) error) error {
	head, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	h, err := f.findHeader(string(head))
	if err != nil {
		return err
	}
	_, _ = text.Discard(h.offset) // It has been peeked at.
	limited := &rowLimit{r: text}
	rows := f.newRows(limited, h.delimiter)
	var item []byte
	for pastHeader := false; ; pastHeader = true {
		limited.left = MaxLineBytes
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d is not CSV: %w%s", h.line-1+malformed.StartLine, malformed.Err, quotingAdvice)
		}
		if errors.Is(err, errLongLine) {
			return fmt.Errorf("a row %w; is a quote left open?", errLongLine)
		}
		if err != nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		switch line += h.line - 1; {
		case !pastHeader:
		case len(row) == len(h.names) && f.swallowsLines(row, h):
			err = fmt.Errorf("line %d has a quoted value that runs on to the next: mend a stray quote, or give --verbatim if the value has a line break", line)
		case len(row) == len(h.names):
			item = append(item[:0], row[h.column]...)
			err = f.take(item, line, visit)
		case filledCells(row) > 0:
			err = fmt.Errorf("line %d has %d fields and the header has %d, split at %q: "+
				"quote a value that holds that character, or give the right one with --delimiter", line, len(row), len(h.names), h.delimiter)
		}
		if err != nil {
			return err
		}
	}
}

// swallowsLines reports whether a line break may come from a stray quote. Many
// programs that write tab-separated files give a quote no meaning.
func (f *Format) swallowsLines(row []string, h header) bool {
	if h.delimiter != '\t' {
		row = row[h.column:][:1]
	}
	return !f.Verbatim && slices.ContainsFunc(row, func(cell string) bool { return strings.IndexByte(cell, '\n') >= 0 })
}

const quotingAdvice = `. Put a value that holds a quote in quotes, and double that one (""); if spaces come before a quote, give --trim`

func (f *Format) newRows(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = delimiter, -1, true
	rows.TrimLeadingSpace = f.Trim && !unicode.IsSpace(delimiter)
	return rows
}

func filledCells(row []string) (n int) {
	for _, cell := range row {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// rowLimit keeps an open quote from taking the whole file into memory.
type rowLimit struct {
	r    io.Reader
	left int
}

func (l *rowLimit) Read(p []byte) (int, error) {
	if l.left <= 0 {
		return 0, errLongLine
	}
	n, err := l.r.Read(p)
	l.left -= n
	return n, err
}
