// Package resp reads and writes the Redis serialization protocol, versions 2 and 3.
//
// Replies are encoded with redcon. Requests are parsed here because redcon's
// parsers have no limits, allocate for each command, and panic on a bulk length
// of -2 or 2^63-1. Replies are parsed here because client libraries lose a
// map's order and a string's type, which a command-line client shows.
package resp

import (
	"bytes"
	"cmp"
	"fmt"
)

// The limits on one request.
const (
	// MaxRequestBytes and MaxArguments are defaults.
	MaxRequestBytes = 512 << 20
	MaxArguments    = 8 << 20
	MaxBulkBytes    = 512 << 20
	// MaxInlineBytes leaves room for a chunk of a dump.
	MaxInlineBytes = 2 << 20
)

// A buffer starts small, doubles up to busyBuffer while reads fill it, and
// beyond that only for a request that has really arrived.
const (
	firstBuffer   = 4 << 10
	busyBuffer    = 256 << 10
	maxIdleBuffer = 4 << 20
)

const (
	// FreeBytes is the largest buffer that needs no asking.
	FreeBytes = 32 << 10
	// WordBytes is the memory that it takes to point to a word.
	WordBytes = 24
)

// ProtocolError is malformed framing, after which a stream cannot go on.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Command is a name and its arguments.
type Command = [][]byte

// Parser splits a stream into commands without copying them. Read into Space,
// then call Parse. The zero value is ready.
type Parser struct {
	MaxBytes, MaxArguments int
	// Admit, if set, is asked before the parser takes so many more bytes.
	Admit func(bytes int) error
	// OneAtATime keeps the buffer small, and makes Parse stop after a command, so
	// that the limits can change before the next. Parse(0) then goes on.
	OneAtATime bool

	progress
}

type progress struct {
	buf    []byte // what has arrived
	start  int    // of the first command that has not been returned
	filled bool   // the last read took all the space

	// How far that command has been parsed.
	next    int
	missing int // arguments; 0 before its header
	first   int // its first argument in args

	args     [][]byte
	commands []Command
}

// Space returns where the next bytes go. It ends the life of earlier commands.
// Its error is that of Admit, for a request that cannot go on without more memory.
func (p *Parser) Space() ([]byte, error) {
	partial, size := p.buf[p.start:], cap(p.buf)
	switch {
	case size == 0 || size > maxIdleBuffer && len(partial) == 0:
		p.progress = progress{buf: make([]byte, 0, firstBuffer)}
	case p.filled && (size < busyBuffer && !p.OneAtATime || len(partial) > size/2):
		if err := p.grow(); err != nil && p.start == 0 {
			return nil, err
		} else if err != nil {
			p.moveTo(p.buf)
		}
	case len(partial) == 0 || p.start > 0 && len(p.buf) > size/2 && len(partial) <= size/2:
		p.moveTo(p.buf)
	case p.first > 0:
		p.args, p.first = append(p.args[:0], p.args[p.first:]...), 0
	}
	return p.buf[len(p.buf):cap(p.buf)], nil
}

func (p *Parser) grow() error {
	// With the last length and line ends, a request may pass its limit by a little.
	size := max(cap(p.buf), min(2*cap(p.buf), max(p.maxBytes()+firstBuffer, busyBuffer)))
	if size > FreeBytes {
		if err := p.admit(size, len(p.args)); err != nil {
			return err
		}
	}
	p.moveTo(make([]byte, 0, size))
	return nil
}

// admit allows for the list of words to be copied as it grows.
func (p *Parser) admit(bytes, words int) error {
	if p.Admit == nil {
		return nil
	}
	return p.Admit(bytes + 3*WordBytes*words)
}

// moveTo puts the partial command at the start of buf, to be parsed anew.
func (p *Parser) moveTo(buf []byte) {
	p.buf = append(buf[:0], p.buf[p.start:]...)
	p.start, p.filled, p.next, p.missing, p.first, p.args = 0, false, 0, 0, 0, p.args[:0]
}

// Pending reports whether a part of a request has arrived.
func (p *Parser) Pending() bool { return p.start < len(p.buf) }

// Bytes is how much memory the parser has.
func (p *Parser) Bytes() int { return cap(p.buf) + WordBytes*(cap(p.args)+cap(p.commands)) }

// Trim lets go of that memory, unless a request is pending. It ends the life of earlier commands.
func (p *Parser) Trim() {
	if !p.Pending() {
		p.progress = progress{}
	}
}

func (p *Parser) maxBytes() int     { return cmp.Or(p.MaxBytes, MaxRequestBytes) }
func (p *Parser) maxArguments() int { return cmp.Or(p.MaxArguments, MaxArguments) }

func (p *Parser) tooManyArguments() error {
	return ProtocolError(fmt.Sprintf("invalid multibulk length (max_arguments is %d)", p.maxArguments()))
}

// Parse takes the n bytes that were read into Space, and returns every command
// that is now complete. With an error, it returns those that came before it.
func (p *Parser) Parse(n int) ([]Command, error) {
	p.buf = p.buf[:len(p.buf)+n]
	p.filled, p.commands = len(p.buf) == cap(p.buf), p.commands[:0]
	for p.start < len(p.buf) && (!p.OneAtATime || len(p.commands) == 0) {
		var complete bool
		var err error
		if p.buf[p.start] == '*' {
			complete, err = p.parseArray()
		} else {
			complete, err = p.parseInline()
		}
		if !complete {
			return p.commands, err
		}
		if end := len(p.args); end > p.first {
			p.commands = append(p.commands, p.args[p.first:end:end])
		}
		p.start, p.first = p.next, len(p.args)
	}
	return p.commands, nil
}

func (p *Parser) parseArray() (complete bool, err error) {
	buf, at, args := p.buf, p.next, p.args
	if p.missing == 0 {
		if len(buf) > at+1 && buf[at+1] == '-' {
			return p.skipNullArray()
		}
		count, body := readLength(buf, at+1)
		if body == cutShort {
			return false, nil
		}
		if body == invalid || count > p.maxArguments() {
			return false, p.tooManyArguments()
		}
		p.missing, at = count, body
	}
	missing, limit := p.missing, p.start+p.maxBytes()
	for ; missing > 0 && at < len(buf); missing-- {
		if buf[at] != '$' {
			return false, ProtocolError("expected '$' before an argument")
		}
		length, body := readLength(buf, at+1)
		end := body + length
		if body == invalid || end > limit || length > MaxBulkBytes {
			return false, ProtocolError(fmt.Sprintf("invalid bulk length (max_request_bytes is %d, and one string is at most %d)", p.maxBytes(), MaxBulkBytes))
		}
		if body == cutShort || end+2 > len(buf) {
			break
		}
		if string(buf[end:end+2]) != "\r\n" {
			return false, ProtocolError("a bulk string is longer than its length")
		}
		args, at = append(args, buf[body:end:end]), end+2
	}
	p.next, p.missing, p.args = at, missing, args
	return missing == 0, nil
}

// skipNullArray ignores "*-1", as Redis does.
func (p *Parser) skipNullArray() (complete bool, err error) {
	const null = "*-1\r\n"
	got := p.buf[p.next:min(len(p.buf), p.next+len(null))]
	if string(got) != null[:len(got)] {
		return false, ProtocolError("invalid multibulk length")
	}
	if len(got) == len(null) {
		p.next += len(null)
	}
	return len(got) == len(null), nil
}

// What readLength returns in place of an offset.
const (
	cutShort = -1
	invalid  = -2
)

// readLength reads up to nine digits and a line end, and returns the offset after them.
func readLength(buf []byte, at int) (length, next int) {
	i := at
	for ; i < len(buf) && buf[i]-'0' <= 9 && i < at+9; i++ {
		length = length*10 + int(buf[i]-'0')
	}
	switch {
	case i+1 >= len(buf):
		return 0, cutShort
	case i == at || buf[i] != '\r' || buf[i+1] != '\n':
		return 0, invalid
	}
	return length, i + 2
}

func (p *Parser) parseInline() (complete bool, err error) {
	length := bytes.IndexByte(p.buf[p.next:], '\n')
	if length < 0 {
		p.next = len(p.buf)
	} else {
		p.next += length + 1
	}
	if limit := min(MaxInlineBytes, p.maxBytes()); p.next-p.start > limit {
		return false, ProtocolError(fmt.Sprintf("too big inline request (the limit is %d bytes)", limit))
	}
	if length < 0 {
		return false, nil
	}
	line := p.buf[p.start:p.next]
	if isHTTP(line) {
		return false, ProtocolError("this port does not serve HTTP")
	}
	if len(line) > FreeBytes {
		if err := p.admit(0, countSpaces(line)); err != nil {
			return false, err
		}
	}
	if p.args, err = splitInline(p.args, line); len(p.args)-p.first > p.maxArguments() {
		err = p.tooManyArguments()
	}
	return err == nil, err
}

func countSpaces(line []byte) (n int) {
	for _, c := range line {
		if isSpace(c) {
			n++
		}
	}
	return n
}
