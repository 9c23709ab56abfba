package protocol

import (
	"errors"

	"github.com/ffkv/ffkv/engine"
)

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

// count writes a number, which an error takes back.
func (s *session) count(n int, err error) error {
	s.out.Int(int64(n))
	return err
}

// flag writes 1 or 0, which an error takes back.
func (s *session) flag(yes bool, err error) error {
	s.out.Int(oneIf(yes))
	return err
}

func oneIf(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

// optional writes a string or null.
func (s *session) optional(value []byte, found bool) {
	if found {
		s.out.Bulk(value)
	} else {
		s.out.Null()
	}
}
