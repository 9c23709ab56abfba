package protocol

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strings"

	"github.com/ffkv/ffkv/engine"
)

var counterCommands = []command{
	{name: "INCR", syntax: "key", summary: "Add one to an integer", traits: writes, run: increment(1)},
	{name: "INCRBY", syntax: "key increment", summary: "Add to an integer", traits: writes, run: increment(1)},
	{name: "DECR", syntax: "key", summary: "Subtract one from an integer", traits: writes, run: increment(-1)},
	{name: "DECRBY", syntax: "key decrement", summary: "Subtract from an integer", traits: writes, run: increment(-1)},
	{name: "INCRBYFLOAT", syntax: "key increment", summary: "Add to a number", traits: writes, run: incrementByFloat},
}

// These are Redis's words. They do not show the value, which is the client's data.
var (
	errNotInteger = errors.New("value is not an integer or out of range")
	errNotFloat   = errors.New("value is not a valid float")
	errOverflow   = errors.New("increment or decrement would overflow")
)

func increment(sign int64) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		a, by := arguments{rest: args[1:]}, int64(1)
		if a.more() {
			by = a.integer("increment")
		}
		if sign < 0 && by == math.MinInt64 {
			a.fail(errOverflow)
		}
		value, found, err := tx.Get(args[0])
		a.fail(err)
		if sum := s.addToInteger(&a, value, found, sign*by); a.err == nil {
			return tx.Set(args[0], sum, engine.KeepDeadline)
		}
		return a.err
	}
}

// addToInteger replies with a sum, and returns its digits. A missing value is zero.
func (s *session) addToInteger(a *arguments, value []byte, found bool, by int64) (digits []byte) {
	n, ok := parseInteger(value)
	if found && !ok {
		a.fail(errNotInteger)
	}
	if (n+by < n) != (by < 0) {
		a.fail(errOverflow)
	}
	start := len(s.out.Buf)
	s.out.Int(n + by)
	return s.out.Buf[start+len(":") : len(s.out.Buf)-len("\r\n")]
}

// Redis adds in the 80-bit floats of x86, and shows 17 decimals. That is why
// 0.1 and 0.2 make 0.3.
const (
	floatMantissa    = 64
	floatMaxExponent = 16384
	floatMinExponent = -16444
	floatDecimals    = 17
	maxFloatText     = 5 << 10
)

func incrementByFloat(s *session, tx *engine.Tx, args [][]byte) error {
	value, found, err := tx.Get(args[0])
	if err != nil {
		return err
	}
	if !found {
		value = []byte("0")
	}
	sum, by := parseLongFloat(value), parseLongFloat(args[1])
	if sum == nil || by == nil {
		return errNotFloat
	}
	if sum.Add(sum, by).MantExp(nil) > floatMaxExponent {
		return errors.New("increment would produce NaN or Infinity")
	}
	text := strings.TrimSuffix(strings.TrimRight(sum.Text('f', floatDecimals), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	if s.out.BulkString(text); s.out.Refusal != nil {
		return s.out.Refusal
	}
	return tx.Set(args[0], []byte(text), engine.KeepDeadline)
}

// floatSyntax is the finite numbers that C's strtold takes. Go alone would take more.
var floatSyntax = regexp.MustCompile(`^(?i)[+-]?([\d.]+(e[+-]?\d+)?|0x[\da-f.]+(p[+-]?\d+)?)$`)

// parseLongFloat returns nil for what is no such number.
func parseLongFloat(text []byte) *big.Float {
	if len(text) >= maxFloatText || !floatSyntax.Match(text) {
		return nil
	}
	x, _, err := big.ParseFloat(string(text), 0, floatMantissa, big.ToNearestEven)
	if err != nil || x.IsInf() || x.MantExp(nil) > floatMaxExponent || x.MantExp(nil) < floatMinExponent {
		return nil
	}
	return x
}
