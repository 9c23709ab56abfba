package items

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A header is looked for in so much of a file.
const (
	headBytes  = 256 << 10
	headLines  = 100
	titleLines = 8
)

const usualDelimiters = ",;\t|"

// header is a row that names the wanted column.
type header struct {
	line, offset int
	delimiter    rune
	names        []string
	column       int
}

func (h header) isTitleOf(later header) bool {
	return filledCells(h.names) == 1 && filledCells(later.names) > 1
}

// likelyRival returns a later row that may be the real header, or one with no names. A
// title may have the column's name in it. So may the data, but seldom once and at the very top.
func (h header) likelyRival(rivals []header) header {
	if i := slices.IndexFunc(rivals, h.isTitleOf); i >= 0 {
		return rivals[i]
	}
	if len(rivals) == 1 && rivals[0].line <= h.line+titleLines {
		return rivals[0]
	}
	return header{}
}

// findHeader never passes over a line that has something in it, since that may be an item.
func (f *Format) findHeader(head string) (header, error) {
	var first, found header
	var rivals []header
	line, offset := 0, 0
	for text := range strings.Lines(head) {
		if line++; line > f.SkipLines && line <= f.SkipLines+headLines {
			at := header{line: line, offset: offset}
			if first.line == 0 && strings.Trim(text, usualDelimiters+string(f.Delimiter)+"\" \r\n") != "" {
				if first = at; !f.Verbatim && strings.ContainsRune(text, 0) {
					return first, notText([]byte(text), line)
				}
			}
			switch h := f.tryHeader(head, at); {
			case h.names == nil:
			case found.names == nil:
				found = h
			case h.column != found.column || h.delimiter != found.delimiter || found.isTitleOf(h):
				rivals = append(rivals, h)
			}
		}
		offset += len(text)
	}
	switch rival := found.likelyRival(rivals); {
	case first.line == 0:
		return found, errors.New("there is no header: the file is empty")
	case found.names == nil:
		text, _, _ := strings.Cut(head[first.offset:], "\n")
		if !isText([]byte(text)) {
			return found, notText([]byte(text), first.line)
		}
		return found, fmt.Errorf("no column is named %q in the header on line %d, %.200q: "+
			"give one of its names with --column, or the character between them with --delimiter", f.Column, first.line, text)
	case found.line != first.line:
		return found, fmt.Errorf("the header is on line %d, below a title or other text: give --skip-lines %d", found.line, found.line-1)
	case !f.HeaderIsNext && rival.names != nil:
		return found, fmt.Errorf("lines %d and %d both name the column: give --skip-lines %d if the first is a title, or --skip-lines %d if it is the header",
			found.line, rival.line, rival.line-1, found.line-1)
	case found.delimiter != cmp.Or(f.Delimiter, found.delimiter):
		return found, fmt.Errorf("the header is split at %q, not %q: give that with --delimiter, or leave the option out", found.delimiter, f.Delimiter)
	case found.column < 0:
		return found, fmt.Errorf("more than one column is named %q; rename one", f.Column)
	}
	return found, nil
}

// tryHeader returns one with no names if the row at a place does not have the column.
func (f *Format) tryHeader(head string, at header) header {
	if line, _, _ := strings.Cut(head[at.offset:], "\n"); strings.TrimSpace(line) == "" {
		return header{} // A reader would go on to the next.
	}
	for _, at.delimiter = range strings.TrimPrefix(string(f.Delimiter), "\x00") + usualDelimiters {
		rows := f.newRows(strings.NewReader(head[at.offset:]), at.delimiter)
		rows.LazyQuotes = true
		names, _ := rows.Read() // A row that cannot be read has no names.
		for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
			isWanted := func(name string) bool { return same(strings.Trim(name, "\" \t\u00a0"), strings.TrimSpace(f.Column)) }
			if at.column = slices.IndexFunc(names, isWanted); at.column >= 0 {
				if at.names = names; slices.ContainsFunc(names[at.column+1:], isWanted) {
					at.column = -1
				}
				return at
			}
		}
	}
	return header{}
}
