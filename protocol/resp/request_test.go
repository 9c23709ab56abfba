package resp

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// parseAll feeds a stream in reads of at most step bytes.
// space has no error, since nothing is asked.
func space(p *Parser) []byte {
	buf, _ := p.Space()
	return buf
}

func parseAll(p *Parser, stream string, step int) (all [][]string, err error) {
	for len(stream) > 0 && err == nil {
		n := copy(space(p), stream[:min(step, len(stream))])
		var commands []Command
		commands, err = p.Parse(n)
		for _, command := range commands {
			words := make([]string, len(command))
			for i, word := range command {
				words[i] = string(word)
			}
			all = append(all, words)
		}
		stream = stream[n:]
	}
	return all, err
}

func TestCommandsAreTheSameHoweverTheyArrive(t *testing.T) {
	var w Writer
	var want [][]string
	for i := range 300 {
		command := slices.Repeat([]string{fmt.Sprint("\r\n$", i), "", strings.Repeat("x", i*i%700)}, 1+i%9)
		if i%100 == 50 {
			command = append(command, strings.Repeat("large", 100*i*i/50))
		}
		w.Command(command...)
		w.Buf = append(w.Buf, "\r\n*0\r\n*-1\r\nPING  inline\n"...)
		want = append(want, command, []string{"PING", "inline"})
	}
	for _, step := range []int{1, 7, 1000, 4096, 70_000, len(w.Buf)} {
		got, err := parseAll(new(Parser), string(w.Buf), step)
		if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("reads of %d: %d of %d commands, or they differ; error %v", step, len(got), len(want), err)
		}
	}
}

func TestInlineQuoting(t *testing.T) {
	for line, want := range map[string][]string{
		"a\tb  c\r":           {"a", "b", "c"},
		`"a b" '' ""`:         {"a b", "", ""},
		`"\x41\xZZ\n\"\\"`:    {"AxZZ\n\"\\"},
		`'it\'s \n' a"b c" \`: {`it's \n`, "ab c", `\`},
	} {
		if got, err := parseAll(new(Parser), line+"\n", 3); err != nil || !slices.Equal(got[0], want) {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

var malformed = []string{
	"*x\r\n", "*\r\n", "*-2\r\n", "*1\rx", "*99999999\r\n", "*1\r\n+OK\r\n", "*1\r\n$-2\r\n", "*1\r\n$\r\n",
	"*1\r\n$9223372036854775807\r\n", "*1\r\n$999999999\r\n", "*1\r\n$1\r\nab\r\n", "\"open\n", "'a'b\n", "\"a\\\n",
}

func TestMalformedFramingIsAnErrorAfterTheCommandsBeforeIt(t *testing.T) {
	for _, stream := range append(malformed, strings.Repeat("x", MaxInlineBytes+1)) {
		got, err := parseAll(new(Parser), "PING\r\n"+stream, 5000)
		if _, ok := errors.AsType[ProtocolError](err); !ok || len(got) != 1 {
			t.Errorf("%.30q: got %q, %v", stream, got, err)
		}
	}
}

func TestMemoryFollowsWhatHasArrived(t *testing.T) {
	p := new(Parser)
	if _, err := parseAll(p, "*8000000\r\n$500000000\r\nabc", 100); err != nil || len(space(p)) > firstBuffer || cap(p.args) > 0 {
		t.Errorf("a declared length took %d bytes; error %v", cap(p.buf), err)
	}
	var w Writer
	w.Command(strings.Repeat("x", 2*maxIdleBuffer))
	p = new(Parser)
	if _, err := parseAll(p, string(w.Buf), len(w.Buf)); err != nil || len(space(p)) != firstBuffer {
		t.Errorf("a finished request left %d bytes; error %v", cap(p.buf), err)
	}
}

func FuzzParser(f *testing.F) {
	for _, stream := range append(malformed, "*2\r\n$4\r\nECHO\r\n$0\r\n\r\nPING \"a\\x41\"\n") {
		f.Add(stream, uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream string, step uint8) {
		whole, wholeErr := parseAll(new(Parser), stream, len(stream))
		pieces, piecesErr := parseAll(new(Parser), stream, 1+int(step))
		if !slices.EqualFunc(whole, pieces, slices.Equal) || !errors.Is(wholeErr, piecesErr) {
			t.Errorf("whole: %q, %v; in pieces: %q, %v", whole, wholeErr, pieces, piecesErr)
		}
	})
}
