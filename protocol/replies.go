package protocol

import (
	"errors"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/engine/memory"
)

// codedError is an error reply with a code other than ERR.
type codedError string

func (e codedError) Error() string { return string(e) }

func (s *session) writeError(err error) {
	line := errorLine(err)
	s.server.metrics.countError(line)
	s.out.Error(line)
}

// errorLine starts with a code.
func errorLine(err error) string {
	switch coded, ok := errors.AsType[codedError](err); {
	case ok:
		return string(coded)
	case errors.Is(err, engine.ErrWrongType):
		return "WRONGTYPE Operation against a key holding the wrong kind of value"
	case errors.Is(err, memory.ErrExhausted):
		return "OOM " + err.Error()
	case errors.Is(err, engine.ErrDiskFull):
		return "NOSPACE " + err.Error()
	case errors.Is(err, engine.ErrRestoring):
		return "LOADING " + err.Error()
	case errors.Is(err, engine.ErrUnreadable):
		return "IOERR " + err.Error() + "; see docs/recovery.md"
	}
	return "ERR " + err.Error()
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
