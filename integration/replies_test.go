package integration

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ffkv/ffkv/protocol/resp"
)

type replyCase struct {
	Case  string
	Steps []replyStep
}

type replyStep struct {
	Cmd                 []string
	RESP2, RESP3, Match string
}

// Commands in the recorded cases that ffkv does not have. A step that only
// reads is passed over. At any other the case ends, since its state would differ.
var (
	absentReads  = strings.Fields("DBSIZE EXPIRETIME GET KEYS MEMORY PEXPIRETIME PTTL RANDOMKEY SCAN TTL")
	absentWrites = strings.Fields(`APPEND AUTH CLIENT CLUSTER COPY DECR DECRBY DISCARD EXEC EXPIRE EXPIREAT FLUSHDB GETDEL GETEX
		GETSET HDEL HGET HGETALL HINCRBY HMSET HSET HSETNX INCR INCRBY MGET MSET MULTI PERSIST PEXPIRE PEXPIREAT PSETEX RENAME RENAMENX
		SADD SCARD SELECT SET SETEX SETNX SISMEMBER SMEMBERS SMISMEMBER SREM UNLINK UNWATCH WATCH`)
)

// runnable returns the steps that ffkv can take. In the cases of a filter
// command, SET only makes a key of another type, so the other filter stands in.
func (c replyCase) runnable() (steps []replyStep) {
	standIn := map[string]string{"bf-": "CF.RESERVE", "cf-": "BF.RESERVE"}[c.Case[:3]]
	for _, step := range c.Steps {
		switch name := strings.ToUpper(step.Cmd[0]); {
		case name == "SET" && standIn == "CF.RESERVE":
			step.Cmd = []string{standIn, step.Cmd[1], "10"}
		case name == "SET" && standIn == "BF.RESERVE":
			step.Cmd = []string{standIn, step.Cmd[1], "0.01", "10"}
		case slices.Contains(absentReads, name):
			continue
		case slices.Contains(absentWrites, name):
			return steps
		}
		steps = append(steps, step)
	}
	return steps
}

func sameShape(got, want resp.Value) bool {
	return got.Type == want.Type && (want.Type != resp.Simple || got.Text == want.Text) &&
		slices.EqualFunc(got.Elements, want.Elements, sameShape)
}

func matches(t *testing.T, got, want, how string) bool {
	switch how {
	case "error":
		return strings.Fields(got)[0] == strings.Fields(want)[0]
	case "shape":
		gotValue, err := resp.ReadValue(bufio.NewReader(strings.NewReader(got)))
		noError(t, err)
		wantValue, err := resp.ReadValue(bufio.NewReader(strings.NewReader(want)))
		noError(t, err)
		return sameShape(gotValue, wantValue)
	}
	return got == want
}

func TestRepliesAreThoseOfRedis(t *testing.T) {
	recorded, err := os.ReadFile("testdata/replies.jsonl")
	noError(t, err)
	d := start(t, "--data-dir", t.TempDir())
	for line := range bytes.Lines(recorded) {
		var c replyCase
		noError(t, json.Unmarshal(line, &c))
		steps := c.runnable()
		if len(steps) == 0 {
			continue
		}
		t.Run(c.Case, func(t *testing.T) {
			replay(t, d, steps, "2")
			replay(t, d, steps, "3")
		})
	}
}

func replay(t *testing.T, d *daemon, steps []replyStep, version string) {
	conn := d.dial()
	defer conn.Close()
	var raw bytes.Buffer
	client := resp.NewClient(struct {
		io.Reader
		io.Writer
	}{io.TeeReader(conn, &raw), conn})
	do := func(command ...string) string {
		raw.Reset()
		_, err := client.Do(command...)
		noError(t, err)
		return raw.String()
	}
	if version == "3" {
		do("HELLO", version)
	}
	cleanUp := []string{"DEL"}
	for _, step := range steps {
		want := map[string]string{"2": step.RESP2, "3": step.RESP3}[version]
		if got := do(step.Cmd...); !matches(t, got, want, step.Match) {
			t.Errorf("RESP%s %.60q: got %q, want %q (%s)", version, step.Cmd, got, want, step.Match)
		}
		cleanUp = append(cleanUp, step.Cmd[1:min(2, len(step.Cmd))]...)
	}
	do(cleanUp...)
}
