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
	d, hybrid := start(t, "--data-dir", t.TempDir()), start(t, "--data-dir", t.TempDir(), "--storage", "hybrid", "--durability", "everysec")
	other := hybrid.client(2)
	for line := range bytes.Lines(recorded) {
		var c replyCase
		noError(t, json.Unmarshal(line, &c))
		t.Run(c.Case, func(t *testing.T) {
			replay(t, d, c.Steps, "2", nil)
			replay(t, d, c.Steps, "3", nil)
			replay(t, hybrid, c.Steps, "3", nil)
			// Each command then finds its keys on disk.
			replay(t, hybrid, c.Steps, "2", func() { noError(t, other.Do(t.Context(), "FFKV.CHECKPOINT").Err()) })
		})
	}
}

func replay(t *testing.T, d *daemon, steps []replyStep, version string, between func()) {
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
	do("FLUSHALL")
	for _, step := range steps {
		want := map[string]string{"2": step.RESP2, "3": step.RESP3}[version]
		if got := do(step.Cmd...); !matches(t, got, want, step.Match) {
			t.Errorf("RESP%s %.60q: got %q, want %q (%s)", version, step.Cmd, got, want, step.Match)
		}
		if between != nil {
			between()
		}
	}
}
