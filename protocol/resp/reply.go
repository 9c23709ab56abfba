package resp

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Type is the first byte of a value.
type Type byte

// The types that ffkv replies with.
const (
	Simple   Type = '+'
	Error    Type = '-'
	Integer  Type = ':'
	Double   Type = ','
	Bulk     Type = '$'
	Array    Type = '*'
	Map      Type = '%'
	Set      Type = '~'
	Push     Type = '>'
	Verbatim Type = '='
	Boolean  Type = '#'
	Null     Type = '_'
)

// Value is a reply.
type Value struct {
	Type Type
	// Text is a string, an error, a number's digits, or a boolean's "t" or "f".
	Text string
	// Elements are the values of an array, a set or a push, or a map's keys and values in turn.
	Elements []Value
}

const (
	maxDepth = 32
	// trustedLength is the most memory that a string gets before its bytes arrive.
	trustedLength = 1 << 20
)

// ReadValue reads one reply. RESP2's null string and null array become Null.
func ReadValue(r *bufio.Reader) (Value, error) { return readValue(r, 0) }

func readValue(r *bufio.Reader, depth int) (Value, error) {
	v, n, err := readStart(r, depth)
	if err == nil && n != noContents {
		err = v.readContents(r, n, depth)
	}
	return v, err
}

// noContents is the length of a value that has only one line.
const noContents = -1

// readStart reads a value's first line, and returns how many bytes or elements follow.
func readStart(r *bufio.Reader, depth int) (_ Value, length int64, _ error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return Value{}, 0, err
	}
	text, ended := strings.CutSuffix(line[1:], "\r\n")
	v := Value{Type: Type(line[0])}
	n, numberErr := strconv.ParseInt(text, 10, 64)
	aggregate := numberErr == nil && slices.Contains([]Type{Bulk, Verbatim, Array, Map, Set, Push}, v.Type)
	switch {
	case !ended || depth > maxDepth:
	case v.Type == Simple, v.Type == Error, v.Type == Null,
		v.Type == Integer && numberErr == nil, v.Type == Double && isDouble(text),
		v.Type == Boolean && (text == "t" || text == "f"):
		v.Text = text
		return v, noContents, nil
	case aggregate && n == -1:
		return Value{Type: Null}, noContents, nil
	case aggregate && n >= 0 && n <= MaxRequestBytes:
		return v, n, nil
	}
	return Value{}, 0, ProtocolError(fmt.Sprintf("unexpected reply %.40q", line))
}

func isDouble(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

func (v *Value) readContents(r *bufio.Reader, n int64, depth int) error {
	if v.Type == Bulk || v.Type == Verbatim {
		var text strings.Builder
		text.Grow(int(min(n+2, trustedLength)))
		if _, err := io.CopyN(&text, r, n+2); err != nil {
			return err
		}
		if text.String()[n:] != "\r\n" {
			return ProtocolError("a bulk string is longer than its length")
		}
		if v.Text = text.String()[:n]; v.Type == Verbatim {
			v.Text = strings.TrimPrefix(v.Text, textFormat)
		}
		return nil
	}
	if v.Type == Map {
		n *= 2
	}
	for range n {
		element, err := readValue(r, depth+1)
		if err != nil {
			return err
		}
		v.Elements = append(v.Elements, element)
	}
	return nil
}

// ReplyError is the text of an error reply.
type ReplyError string

func (e ReplyError) Error() string { return string(e) }

// Err returns the first error in the value, at any depth, as a [ReplyError].
func (v Value) Err() error {
	for _, element := range v.Elements {
		if err := element.Err(); err != nil {
			return err
		}
	}
	if v.Type == Error {
		return ReplyError(v.Text)
	}
	return nil
}

// Field returns the text of a map's value, in RESP2 or RESP3. It is empty if there is none.
func (v Value) Field(name string) string {
	for i := 0; i+1 < len(v.Elements); i += 2 {
		if v.Elements[i].Text == name {
			return v.Elements[i+1].Text
		}
	}
	return ""
}
