package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/resp"
)

// repliesPerSend is where a long pipeline stops to send what it has.
const repliesPerSend = 256 << 10

// session is a client's state, apart from its connection.
type session struct {
	engine *engine.Engine
	db     *engine.Session
	out    resp.Writer
	id     int64
	name   string
	quit   bool

	items [][]byte // of the current batch
}

func newSession(e *engine.Engine, id int64) *session {
	return &session{engine: e, db: e.NewSession(), id: id}
}

// execute runs commands and writes their replies, and returns those that it
// has left for after the next send.
func (s *session) execute(commands []resp.Command) (rest []resp.Command) {
	for len(commands) > 0 && !s.quit && len(s.out.Buf) < repliesPerSend {
		start := len(s.out.Buf)
		n, err := s.dispatch(commands)
		if err != nil {
			s.out.Buf = s.out.Buf[:start]
			for range n {
				s.writeError(err)
			}
		}
		commands = commands[n:]
	}
	return commands
}

// dispatch runs the first command, with any that can join it, and returns how many it took.
func (s *session) dispatch(commands []resp.Command) (n int, err error) {
	name, args := commands[0][0], commands[0][1:]
	c := lookUp(name)
	switch {
	case c == nil:
		// A web page can make a browser send a body of commands to this port.
		s.quit = bytes.EqualFold(name, []byte("POST")) || bytes.EqualFold(name[:min(len(name), 5)], []byte("Host:"))
		return 1, fmt.Errorf("unknown command %s", quote(name))
	case !c.accepts(len(args)):
		return 1, c.arityError()
	case c.alone != nil:
		return 1, c.alone(s, args)
	case c.run != nil:
		return 1, s.db.Run(c.access(), c.keysOf(args), func(tx *engine.Tx) error { return c.run(s, tx, args) })
	}
	key, items := args[0], s.items[:0]
	for _, next := range commands {
		if len(next) != 3 || !bytes.Equal(next[1], key) || !bytes.Equal(next[0], name) {
			break
		}
		items = append(items, next[2])
	}
	err = s.db.Run(c.access(), c.keysOf(args), func(tx *engine.Tx) error { return c.each(s, tx, key, items) })
	clear(items) // They would keep a large request buffer alive.
	s.items = items
	return len(items), err
}

func (c *command) arityError() error {
	return fmt.Errorf("wrong number of arguments for '%s' command", strings.ToLower(c.Name))
}

// codedError is an error reply with a code other than ERR.
type codedError string

func (e codedError) Error() string { return string(e) }

const errWrongType = codedError("WRONGTYPE Operation against a key holding the wrong kind of value")

func (s *session) writeError(err error) {
	if errors.Is(err, engine.ErrWrongType) {
		err = errWrongType
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		s.out.Error(string(coded))
		return
	}
	s.out.Error("ERR " + err.Error())
}

// ok writes OK, which an error takes back.
func (s *session) ok(err error) error {
	s.out.Simple("OK")
	return err
}
