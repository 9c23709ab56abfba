package protocol

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/resp"
)

const usualCount = 10

var anything = []byte("*")

// scan is one call of SCAN, HSCAN or SSCAN.
type scan struct {
	cursor  uint64
	count   int
	pattern []byte
	// The options that only one of them has.
	typeName []byte
	noValues bool
	fields   engine.Fields

	session *session
	found   [][]byte
	refusal error
}

// startScan reuses the session's list. The caller calls end.
func (s *session) startScan(pattern []byte) *scan {
	s.scan = scan{session: s, count: usualCount, pattern: pattern, found: s.scan.found}
	return &s.scan
}

// end lets go of what the scan has seen.
func (c *scan) end() {
	found := c.found
	if clear(found); resp.WordBytes*cap(found) > smallBytes/8 {
		found = nil
	}
	*c = scan{found: found[:0]}
}

// keep asks for the memory of a long list. It takes more than the reply for short names.
func (c *scan) keep(text []byte) {
	if size := resp.WordBytes * cap(c.found); len(c.found) == cap(c.found) && size > smallBytes && c.refusal == nil {
		if c.refusal = c.session.reserve(size); c.refusal == nil {
			c.found = slices.Grow(c.found, len(c.found))
		}
	}
	if c.refusal == nil {
		c.found = append(c.found, text)
	}
}

// parseScan takes the arguments from the cursor on, and the command's own option.
func (s *session) parseScan(args [][]byte, ownOption string) (*scan, error) {
	cursor, err := strconv.ParseUint(string(args[0]), 10, 64)
	if err != nil {
		return nil, errors.New("invalid cursor")
	}
	a, c := arguments{rest: args[1:]}, s.startScan(anything)
	for c.cursor = cursor; a.more(); {
		switch option := string(a.option()); {
		case option == "MATCH":
			c.pattern = a.next("pattern")
		case option == "COUNT":
			c.count = int(a.atLeast(1, "count"))
		case option != ownOption || option == "":
			a.unknown()
		case option == "TYPE":
			c.typeName = a.next("type")
		default:
			c.noValues = true
		}
	}
	return c, a.err
}

func (c *scan) visitKey(name []byte, kind engine.Kind) {
	if (c.typeName == nil || bytes.EqualFold(c.typeName, []byte(typeNames[kind]))) && matches(c.pattern, name) && c.session.user.sees(name) {
		c.keep(name)
	}
}

func (c *scan) visitField(name, value []byte) {
	if !matches(c.pattern, name) {
		return
	}
	if c.keep(c.fields.Keep(name)); !c.noValues {
		c.keep(c.fields.Keep(value))
	}
}

func (s *session) writePage(next uint64, found [][]byte) {
	s.out.Array(2)
	s.out.Bulk(strconv.AppendUint(make([]byte, 0, 20), next, 10))
	s.writeStrings(found)
}

func (s *session) writeStrings(all [][]byte) {
	s.out.Array(len(all))
	for _, text := range all {
		s.out.Bulk(text)
	}
}

func scanKeys(s *session, args [][]byte) error {
	defer s.scan.end()
	c, err := s.parseScan(args, "TYPE")
	if err != nil {
		return err
	}
	next, err := s.db.Scan(c.cursor, c.count, c.visitKey)
	s.writePage(next, c.found)
	return cmp.Or(err, c.refusal)
}

func matchingKeys(s *session, args [][]byte) error {
	c := s.startScan(args[0])
	defer c.end()
	err := s.db.Keys(c.visitKey)
	s.writeStrings(c.found)
	return cmp.Or(err, c.refusal)
}

func scanFields(kind engine.Kind, ownOption string) handler {
	return withFields(kind, func(s *session, fields engine.Fields, args [][]byte) error {
		defer s.scan.end()
		c, err := s.parseScan(args, ownOption)
		if err != nil {
			return err
		}
		c.noValues, c.fields = c.noValues || kind == engine.Set, fields
		next := fields.Scan(c.cursor, c.count, c.visitField)
		s.writePage(next, c.found)
		return c.refusal
	})
}
