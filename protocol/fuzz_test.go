package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/protocol/resp"
)

var keysOfEachType = []string{"BF.INSERT b SEED 1 ITEMS a", "CF.ADD c a", "SET k 1 EX 100", "HSET h a 1", "SADD s a 1"}

// example is arguments with every option, and the first of each choice.
func example(parameters []parameter, key, value string) (args []string) {
	for _, p := range parameters {
		if p.token != "" {
			args = append(args, p.token)
		}
		switch p.kind {
		case keyParameter:
			args = append(args, key)
		case valueParameter:
			args = append(args, value)
		case blockParameter:
			args = append(args, example(p.parts, key, value)...)
		case choiceParameter:
			args = append(args, example(p.parts[:1], key, value)...)
		}
	}
	return args
}

// addExamples gives each command a seed in which it meets its type and a missing key, and absurd numbers.
func addExamples(f *testing.F) {
	keys := map[string]string{"bf": "b", "cf": "c", "hash": "h", "set": "s"}
	for i := range table.families {
		for c := range table.families[i].all {
			key, known := keys[c.family.group]
			if !known {
				key = "k"
			}
			var lines strings.Builder
			for _, with := range [][2]string{{key, "1"}, {"new", "8"}, {key, "9223372036854775807"}, {"new", "-9223372036854775808"}} {
				lines.WriteString(c.name + " " + strings.Join(example(c.parameters, with[0], with[1]), " ") + "\n")
			}
			f.Add(lines.String())
		}
	}
}

// countReplies leaves out pushes, which answer no command.
func countReplies(t *testing.T, out []byte) (n int) {
	for r := bufio.NewReader(bytes.NewReader(out)); ; {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return n
		}
		reply, err := resp.ReadValue(r)
		if err != nil {
			t.Fatalf("%v in %q", err, out)
		}
		if reply.Type != resp.Push {
			n++
		}
	}
}

// Each command gets exactly one reply.
func FuzzSession(f *testing.F) {
	addExamples(f)
	var framed resp.Writer
	framed.Command("SET", "", "\r\n\x00")
	framed.Command("KEYS", `[^a-\]]*?`)
	for _, stream := range []string{
		string(framed.Buf),
		"HELLO 3\nCLIENT TRACKING ON\nGET k\nWATCH h\nMULTI\nINCR k\nCF.ADD c a\nCF.ADD c b\nBF.SCANDUMP b 0\nFLUSHALL\nEXEC\n",
		"BF.RESERVE w 0.01 2 WINDOW 1 EXPANSION 1\nBF.MADD w a b c d e\nBF.STATS w\nCOPY w x DB 1\nSELECT 1\nBF.DEBUG x\n",
		"CF.RESERVE d 4 BUCKETSIZE 1 ERROR 0.9\nCF.INSERT d ITEMS a a b c d e f g h i j k l\nCF.DEL d a\nCF.COMPACT d\nCF.STATS d\n",
		"BF.RESERVE m 0.01 100 SEED 1\nBF.MERGE m b\nBF.MERGE n m b\nINCRBYFLOAT k 1e4932\nSCAN 0 MATCH * COUNT 1\n",
		"BF.LOADCHUNK l 4163327655673857 FFKF1EDJUdpi63P4AAAAAAjEIAQEACQEkexSuR-F6hD8CAAEBAAoBBQgAAAARHhUIAAcDE80M\n" +
			"BF.LOADCHUNK l 4163327655673858 FFKF1EDJUdpi63P4BAAAAA0AAABkBFBAAAAIAEBUPcgkAIAEQAAABAEAAAKzzrjAGDooDfTdUHxPrZZP9zH5U\n",
		"FFKV.EXPORT START\nFFKV.EXPORT NEXT\nDEL b\nFFKV.EXPORT SIZE\nFFKV.EXPORT NEXT\nFFKV.IMPORT START\nFFKV.IMPORT NEXT x\n",
	} {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		mapped := filters.MappedBytes()
		opts, _ := manualClock()
		opts.MaxFilterBytes = 256 << 10
		s := newTestSession(t, opts)
		s.say(keysOfEachType...)

		var parser resp.Parser
		for err := error(nil); len(stream) > 0 && err == nil; {
			space, _ := parser.Space() // Nothing is asked.
			n := copy(space, stream)
			var commands []resp.Command
			commands, err = parser.Parse(n)
			for stream = stream[n:]; len(commands) > 0 && !s.ended(); {
				s.out.Buf = s.out.Buf[:0]
				rest := s.execute(commands, false)
				if s.publish(); countReplies(t, s.out.Buf) != len(commands)-len(rest) {
					t.Fatalf("%q got %q", commands[:len(commands)-len(rest)], s.out.Buf)
				}
				commands = rest
			}
		}
		if err := s.server.engine.Close(); err != nil || filters.MappedBytes() != mapped {
			t.Errorf("%d bytes are still held; error %v", filters.MappedBytes()-mapped, err)
		}
	})
}
