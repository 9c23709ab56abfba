package protocol

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/resp"
)

func newTestServer(t *testing.T, opts engine.Options) *Server {
	t.Helper()
	e, err := engine.Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return NewServer(e, Options{})
}

func newTestSession(t *testing.T, opts engine.Options) *session {
	t.Helper()
	return newSession(newTestServer(t, opts))
}

func split(lines ...string) (commands []resp.Command) {
	for _, line := range lines {
		commands = append(commands, bytes.Split([]byte(line), []byte(" ")))
	}
	return commands
}

// say runs commands as one pipeline, and shows line ends in the replies as spaces.
func (s *session) say(lines ...string) string {
	s.out.Buf = nil
	s.execute(split(lines...), false)
	return strings.TrimSpace(strings.ReplaceAll(string(s.out.Buf), "\r\n", " "))
}

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.say("BF.ADD bloom a", "BF.ADD other b", "CF.ADD cuckoo a")
	before := s.say("BF.DEBUG bloom", "CF.DEBUG cuckoo")
	for command, cause := range map[string]string{
		"BF.RESERVE k nan 10":                               "strictly between 0 and 1",
		"BF.RESERVE k 1% 10":                                "error rate must be a number, not '1%'",
		"BF.RESERVE k 1e-30 10":                             "64-bit hash",
		"BF.RESERVE k 0.01 0":                               "capacity must be at least 1",
		"BF.RESERVE k 0.01 100000000":                       "over the 64 MiB limit per key (raise max_filter_bytes)",
		"BF.RESERVE k 0.01 10 NONSCALLING":                  "unknown option 'NONSCALLING'",
		"BF.RESERVE k 0.01 10 EXPANSION":                    "expansion is missing",
		"BF.INSERT k NONSCALING EXPANSION 2 ITEMS a":        "NONSCALING",
		"BF.INSERT k CAPACITY 100000000 ITEMS a":            "max_filter_bytes",
		"BF.INSERT k CAPS 5 ITEMS a":                        "unknown option 'CAPS'",
		"BF.INFO bloom COLOUR":                              "unknown option 'COLOUR'",
		"BF.RESERVE k 0.01 10 SEED -1":                      "seed must be an integer from 0 to 18446744073709551615, not '-1'",
		"BF.RESERVE k 0.01 10 WINDOW 0":                     "window must be at least 1 second",
		"BF.RESERVE k 0.01 10 WINDOW 1h":                    "window must be an integer, not '1h'",
		"BF.RESERVE k 0.01 10 WINDOW 4294967297":            "window must be between 1 and",
		"BF.MERGE k bloom missing":                          `cannot merge "missing": not found`,
		"BF.MERGE k bloom other":                            "reserve them with one SEED",
		"BF.MERGE bloom other":                              `cannot merge "other"`,
		"BF.MERGE k cuckoo":                                 "-WRONGTYPE",
		"BF.MERGE cuckoo bloom":                             "-WRONGTYPE",
		"BF.STATS cuckoo":                                   "-WRONGTYPE",
		"CF.STATS k":                                        "not found",
		"CF.RESERVE k 100 ERROR 1":                          "strictly between 0 and 1",
		"CF.RESERVE k 100 ERROR 1e-17":                      "64-bit hash",
		"CF.RESERVE k 100 FINGERPRINTSIZE 0":                "fingerprint size must be at least 1",
		"CF.RESERVE k 100 FINGERPRINTSIZE 5":                "fingerprint size must be between 1 and 4",
		"CF.RESERVE k 100 FINGERPRINTSIZE 2 ERROR 0.01":     "either ERROR or FINGERPRINTSIZE",
		"CF.RESERVE k 1000 FINGERPRINTSIZE 1 BUCKETSIZE 64": "too small for bucket size 64",
		"CF.RESERVE k 7 BUCKETSIZE 4":                       "twice the bucket size",
		"CF.RESERVE k 9223372036854775807":                  "max_filter_bytes",
		"CF.RESERVE k 100 BUCKET 4":                         "unknown option 'BUCKET'",
		"CF.RESERVE k 1000 BUCKETSIZE 256":                  "bucket size must be between 1 and 255",
		"CF.INSERT k NOCREATE ITEMS":                        "wrong number of arguments",
		"CF.ADD k":                                          "wrong number of arguments for 'cf.add'",
		"CF.SCANDUMP cuckoo 12345":                          "no open dump",
		"CF.LOADCHUNK k 1 \x01\x00\x00\x00":                 "RedisBloom",
		"SET k v EX 0":                                      "invalid expire time in 'set' command",
		"SET k v EX 1 KEEPTTL":                              "only one of EX, PX",
		"SET k v EXX 1":                                     "unknown option <argument 3>",
		"SET bloom v IFEQ old":                              "-WRONGTYPE",
		"GETEX bloom EX 1":                                  "-WRONGTYPE",
		"GETDEL bloom":                                      "-WRONGTYPE",
		"GETSET bloom v":                                    "-WRONGTYPE",
		"MSET k v bloom":                                    "wrong number of arguments for 'mset'",
		"INCRBY k 1.5":                                      "increment must be an integer, not <argument 2>",
		"INCRBYFLOAT k 0b1":                                 "not a valid float",
		"INCRBYFLOAT k 1e999999999":                         "not a valid float",
		"EXPIRE bloom 1h":                                   "expire time must be an integer, not '1h'",
		"EXPIRE bloom 0 NX XX":                              "NX goes with no other option",
		"COPY bloom k DB 16":                                "DB index is out of range",
		"COPY bloom bloom REPLACE":                          "are the same",
		"RENAME k bloom":                                    "no such key",
		"FLUSHALL NOW":                                      "unknown option 'NOW'",
		"FLUSHDB SYNC SYNC":                                 "one too many",
		"SPOP k -1":                                         "count must be at least 0",
		"CLIENT":                                            "wrong number of arguments for 'client'",
		"CLIENT SETNAME":                                    "wrong number of arguments for 'client|setname'",
		"CLIENT SETINFO LIB-VER 1\nid=7":                    "cannot contain spaces, newlines",
		"HELLO 3 SETNAME a\nid=7":                           "cannot contain spaces, newlines",
		"CLIENT KILL ID":                                    "no such client",
		"CLIENT CACHING YES":                                "needs CLIENT TRACKING ON OPTIN",
		"SHUTDOWN":                                          "cannot be stopped by a client",
		"FFKV.CHECKPOINT":                                   "no data directory",
		"NO\r\n+OK":                                         `unknown command 'NO' with more in the same word`,
		"HELLO 4":                                           "-NOPROTO",
		"HELLO 3 AUTH bob secret":                           "-WRONGPASS",
		"BF.EXISTS cuckoo a":                                "-WRONGTYPE",
		"BF.MEXISTS cuckoo a":                               "-WRONGTYPE",
		"CF.EXISTS bloom a":                                 "-WRONGTYPE",
		"CF.COUNT bloom a":                                  "-WRONGTYPE",
		"CF.DEL bloom a":                                    "-WRONGTYPE",
		"CF.COMPACT bloom":                                  "-WRONGTYPE",
	} {
		got := s.say(command)
		if !strings.HasPrefix(got, "-") || !strings.Contains(got, cause) || bytes.Count(s.out.Buf, []byte("\n")) != 1 {
			t.Errorf("%q: got %q, want one error with %q", command, got, cause)
		}
	}
	if s.say("EXISTS k") != ":0" || s.say("BF.DEBUG bloom", "CF.DEBUG cuckoo") != before || s.out.RESP3 {
		t.Error("bad input changed something")
	}
}

func words(prefix string, n int) string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprint(prefix, i))
	}
	return strings.Join(all, " ")
}

func TestFullFiltersSayWhy(t *testing.T) {
	s := newTestSession(t, engine.Options{MaxFilterBytes: 4096})
	s.say("CF.RESERVE c 4 EXPANSION 0", "CF.INSERT c ITEMS "+words("a", 500), "BF.MADD b "+words("a", 5000))
	for _, c := range [][2]string{
		{"CF.INSERT c ITEMS " + words("b", 5), ":-1"},
		{"CF.INSERTNX c ITEMS " + words("c", 5), ":-1"},
		{"BF.MADD b " + words("b", 5), "-ERR Filter is full: filter needs"},
		{"HELLO 3", "%7"},
		{"CF.INSERT c ITEMS " + words("d", 5), "#f"},
		{"CF.INSERTNX c ITEMS " + words("e", 5), ":-1"},
	} {
		if got := s.say(c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("%s: got %q, want %q in it", c[0], got, c[1])
		}
	}
	if got := s.say("CF.ADD c x", "CF.ADD c y", "CF.ADDNX c z"); !strings.Contains(got, "-ERR Filter is full: it has no free slot") {
		t.Errorf("got %q", got)
	}
}

func TestJoinedCommandsAnswerAsSeparateOnes(t *testing.T) {
	pipeline := []string{
		"BF.EXISTS b a", "BF.ADD b a", "BF.ADD b a", "BF.ADD b x", "BF.ADD other a", "BF.ADD b", "bf.add b y", "BF.EXISTS b y",
		"CF.DEL c a", "CF.DEL c b", "CF.ADD b a", "CF.ADD b b", "CF.ADD c a", "CF.ADD c a", "CF.ADDNX c b", "CF.ADDNX c b",
		"CF.COUNT c a", "CF.COUNT c b", "CF.DEL c a", "CF.DEL c a", "CF.DEL c a", "DEL b c", "DEL b c",
		"SADD s a", "SADD s a", "SADD s b c", "SADD s c", "SISMEMBER s a", "SISMEMBER s z", "HGET s a", "HGET s b",
		"SREM s a", "SREM s b", "SREM s c", "SREM s c", "EXISTS s",
	}
	separate := newTestSession(t, engine.Options{})
	var want []string
	for _, command := range pipeline {
		want = append(want, separate.say(command))
	}
	if got := newTestSession(t, engine.Options{}).say(pipeline...); got != strings.Join(want, " ") {
		t.Errorf("got  %s\nwant %s", got, strings.Join(want, " "))
	}
}

func TestCommandsOnKeysThatExistDoNotAllocate(t *testing.T) {
	s := newTestSession(t, engine.Options{Dir: t.TempDir()})
	items := words("item", 200)
	commands := split(
		"BF.MADD b "+items, "BF.INSERT b ITEMS "+items, "bf.mexists b "+items, "BF.ADD b x", "BF.ADD b y", "BF.EXISTS b x",
		"CF.INSERT c ITEMS "+items, "CF.MEXISTS c "+items, "CF.ADD c x", "CF.COUNT c x", "CF.DEL c x",
		"BF.INSERT w WINDOW 3600 ITEMS "+items, "BF.MEXISTS w "+items,
		"SET k v", "set e v ex 100", "GET k", "INCR n", "MSET k v e w", "MGET k e n x", "EXPIRE e 100", "EXISTS e",
		"HSET h f v", "HGET h f", "HINCRBY h n 1", "SADD s "+items, "SISMEMBER s x", "SMISMEMBER s "+items,
	)
	allocations := testing.AllocsPerRun(100, func() {
		s.out.Buf = s.out.Buf[:0]
		if s.execute(commands, false); s.db.Wait() != nil {
			t.Fatal("the log failed")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations a pipeline", allocations)
	}
}
