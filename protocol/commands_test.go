package protocol

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

// expect takes lines of "command => reply".
func (s *session) expect(t *testing.T, script string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		command, want, checked := strings.Cut(strings.TrimSpace(line), " => ")
		if got := s.say(command); checked && got != want || !checked && strings.HasPrefix(got, "-") {
			t.Errorf("%s: got %q", strings.TrimSpace(line), got)
		}
	}
}

// manualClock returns options whose time, in milliseconds, the test sets.
func manualClock() (engine.Options, *atomic.Int64) {
	now := new(atomic.Int64)
	now.Store(1_000_000)
	return engine.Options{Clock: func() filters.Instant { return filters.Instant{Wall: time.Duration(now.Load()) * time.Millisecond} }}, now
}

// These replies are Redis 8.8's, for what the recorded cases leave out.
func TestRepliesBeyondTheRecordedCases(t *testing.T) {
	for name, script := range map[string]string{
		"floats": `
			INCRBYFLOAT k 0.1 => $3 0.1
			INCRBYFLOAT k 0.2 => $3 0.3
			INCRBYFLOAT k -0.3 => $1 0
			INCRBYFLOAT j 5.0e3 => $4 5000
			INCRBYFLOAT j 0x10 => $4 5016
			INCR j => :5017
			SET k 1e4932
			INCRBYFLOAT k 1e4932 => -ERR increment would produce NaN or Infinity`,
		"conditions": `
			SET k a IFEQ a => $-1
			SET k a IFNE a => +OK
			SET k b IFNE a => $-1
			SET k b IFEQ a GET => $1 a
			SET k c IFDNE 575A0B1C44D8843F => $-1
			SET k c IFDEQ 575a0b1c44d8843f => +OK
			SET k d IFDEQ 575a0b1c44d8843f => $-1
			GET k => $1 c`,
		"deadlines": `
			SET k v PX 1500
			TTL k => :2
			SET k w KEEPTTL
			APPEND k x
			PEXPIRETIME k => :1001500
			GETEX k EX 7 => $2 wx
			PTTL k => :7000
			GETSET k y
			TTL k => :-1
			PEXPIREAT k 9223372036854775807
			EXPIRETIME k => :9223372036854776
			SET k v PXAT 1 => +OK
			TOUCH k => :0`,
		"fields": `
			HSET h z 1 a 22 m 3
			HSETNX h a 9 => :0
			HSTRLEN h a => :2
			HKEYS h => *3 $1 z $1 a $1 m
			HSCAN h 0 MATCH [a-m] => *2 $1 0 *4 $1 a $2 22 $1 m $1 3
			HSCAN h 0 NOVALUES MATCH z => *2 $1 0 *1 $1 z`,
		"pops": `
			SPOP s => $-1
			SADD s a
			SPOP s 0 => *0
			SPOP s => $1 a
			SADD s b
			HELLO 3
			SPOP s 5 => ~1 $1 b
			EXISTS s => :0`,
		"reset": `
			SET k v
			HELLO 3 SETNAME app
			CLIENT TRACKING ON
			GET k
			SELECT 1
			MULTI
			RESET => +RESET
			CLIENT GETNAME => $-1
			DEL k => :1`,
		"flush": `
			SET a v
			SELECT 9
			SET b v
			FLUSHALL
			SET c v
			KEYS * => *1 $1 c
			SELECT 0
			DBSIZE => :0`,
		"scan": `
			SET k v
			SCAN 18446744073709551615 => *2 $1 0 *0
			SCAN 0 COUNT 9223372036854775807 => *2 $1 0 *1 $1 k`,
	} {
		t.Run(name, func(t *testing.T) {
			opts, _ := manualClock()
			newTestSession(t, opts).expect(t, script)
		})
	}
}

func TestCommandInfoHasTheArityAndKeysOfRedis(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	for name, want := range map[string]string{
		"get": ":2 *1 +readonly :1 :1 :1", "set": ":-3 *2 +write +denyoom :1 :1 :1", "mset": ":-3 *2 +write +denyoom :1 :-1 :2",
		"hset": ":-4 *2 +write +denyoom :1 :1 :1", "rename": ":3 *1 +write :1 :2 :1", "copy": ":-3 *2 +write +denyoom :1 :2 :1",
		"spop": ":-2 *1 +write :1 :1 :1", "scan": ":-2 *1 +readonly :0 :0 :0", "ping": ":-1 *0 :0 :0 :0",
		"client": ":-2 *0 :0 :0 :0", "client|kill": ":-3 *1 +admin :0 :0 :0", "memory|usage": ":-3 *1 +readonly :2 :2 :1",
		"bf.merge": ":-3 *2 +write +denyoom :1 :-1 :1", "cf.insert": ":-4 *2 +write +denyoom :1 :1 :1", "command": ":-1 *0 :0 :0 :0",
	} {
		if got := s.say("COMMAND INFO " + name); !strings.Contains(got, name+" "+want+" ") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

// A handler that trusted a wrong arity, or used a key that was not locked, would panic.
func TestEveryCommandTakesAnyNumberOfArguments(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	for _, c := range Commands() {
		for n := range 7 {
			line := strings.TrimSpace(c.Name + " " + words("", n))
			for _, script := range [][]string{{line}, {"MULTI", line, "EXEC"}} {
				s.say("RESET", "FLUSHALL")
				if s.say(script...) == "" {
					t.Errorf("%q has no reply", script)
				}
				s.quit = false
			}
		}
	}
}

func TestPatternsAreThoseOfRedis(t *testing.T) {
	for pattern, texts := range map[string]struct{ fit, misfit string }{
		"h?llo": {"hello h/llo", "hllo héllo"}, "a*b*c": {"abc a/bbxbc", "abcb ac"}, "*ab": {"ab aab abab", "aba"},
		"[c-a]x": {"ax bx", "dx -x"}, "[^ab]": {"c ^", "a cc"}, `[\]]`: {"]", `\`}, `a\*`: {"a*", `ab a\b`}, `a\`: {`a\`, "a"},
		"[ab": {"a b", "[ab"}, "[]": {"", "a ] []"}, "{a,b}": {"{a,b}", "a"},
		strings.Repeat("a*", 40) + "b": {"", strings.Repeat("a", 1000)},
	} {
		for want, list := range map[bool]string{true: texts.fit, false: texts.misfit} {
			for text := range strings.FieldsSeq(list) {
				if matches([]byte(pattern), []byte(text)) != want {
					t.Errorf("%q on %q: want %v", pattern, text, want)
				}
			}
		}
	}
}
