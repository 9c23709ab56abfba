package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/engine"
)

// deadlineOption is the one option of SET or GETEX that concerns the deadline.
type deadlineOption struct {
	given    bool
	scale    timeScale // zero for KEEPTTL and PERSIST
	deadline engine.Time
}

// read takes the option that has just been read. The command's plain one stands for a fixed deadline.
func (o *deadlineOption) read(s *session, tx *engine.Tx, a *arguments, option []byte, plain string, fixed engine.Time) {
	scale, timed := timeOptions[string(option)]
	switch {
	case !timed && string(option) != plain:
		a.unknown()
	case o.given && o.scale != scale:
		a.fail(fmt.Errorf("syntax error: give only one of EX, PX, EXAT, PXAT and %s", plain))
	case timed:
		*o = deadlineOption{true, scale, s.readDeadline(tx, a, scale, 1)}
	default:
		*o = deadlineOption{true, scale, fixed}
	}
}

// setCondition is the one option of SET that can keep it from storing.
type setCondition struct {
	name    string
	operand []byte
}

var conditionNames = []string{"NX", "XX", "IFEQ", "IFNE", "IFDEQ", "IFDNE"}

func (c *setCondition) read(a *arguments, name string) {
	if c.name != "" && c.name != name {
		a.fail(errors.New("syntax error: give only one of NX, XX, IFEQ, IFNE, IFDEQ and IFDNE"))
	}
	if c.name = name; name != "NX" && name != "XX" {
		c.operand = a.next("what to compare with")
	}
}

func (c *setCondition) holds(tx *engine.Tx, key []byte) (bool, error) {
	switch c.name {
	case "":
		return true, nil
	case "NX", "XX":
		return keyExists(tx, key) == (c.name == "XX"), nil
	}
	value, found, err := tx.Get(key)
	same := false
	switch {
	case !found:
	case c.name == "IFEQ" || c.name == "IFNE":
		same = bytes.Equal(value, c.operand)
	case len(c.operand) != 16:
		err = errors.New("a digest must be exactly 16 hexadecimal characters")
	default:
		digest, malformed := strconv.ParseUint(string(c.operand), 16, 64)
		same = malformed == nil && digest == xxh3.Hash(value)
	}
	return same == (c.name == "IFEQ" || c.name == "IFDEQ"), err
}
