package integration

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

func TestSignalsFinishCommandsCheckpointAndExitZero(t *testing.T) {
	items, f := testItems(t), bothFilters[1]
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		dir := t.TempDir()
		d := start(t, "--data-dir", dir)
		d.dial() // An idle client holds nothing up.
		var acknowledged atomic.Int64
		client, done := d.client(3), make(chan error, 1)
		go func() { done <- f.addFrom(t.Context(), client, items, &acknowledged) }()
		for acknowledged.Load() == 0 && len(done) == 0 {
			time.Sleep(time.Millisecond)
		}
		if status := d.stop(signal); status != 0 {
			t.Fatalf("%v: status %d\n%s", signal, status, d.logged())
		}
		t.Log("the writer ended with", <-done)

		d = start(t, "--data-dir", dir)
		info, err := d.client(3).CFInfo(t.Context(), f.key).Result()
		noError(t, err)
		// Every command that ran was also answered.
		if info.NumItemsInserted != acknowledged.Load() || !strings.Contains(d.logged(), "replayed_bytes=0 ") {
			t.Errorf("%v: %d items were acknowledged and %d stored\n%s", signal, acknowledged.Load(), info.NumItemsInserted, d.logged())
		}
	}
}

func TestStartUpProblemsAreExplained(t *testing.T) {
	dir, config := t.TempDir(), filepath.Join(t.TempDir(), "ffkv.hcl")
	noError(t, os.WriteFile(config, []byte("\ndurabilty = \"strict\"\n"), 0o600))
	d := start(t, "--data-dir", dir)
	for _, c := range []struct {
		args   []string
		status int
		text   string
	}{
		{[]string{"--data-dir", dir, "--bind", "127.0.0.1:0"}, 1, "in use by another ffkv process"},
		{[]string{"--bind", d.address}, 1, "address already in use"},
		{[]string{"--config", config}, 2, "ffkv.hcl:2,"},
		{[]string{"--durability", "always"}, 2, "strict or everysec"},
		{[]string{"--data-dir", ""}, 2, "--data-dir is empty"},
		{[]string{"data"}, 2, "unexpected argument"},
		{[]string{"--version"}, 0, "ffkv "},
	} {
		if got := run(t, "ffkv", c.args...); got.status != c.status || !strings.Contains(got.stdout+got.stderr, c.text) {
			t.Errorf("%q: got %+v", c.args, got)
		}
	}
	noError(t, d.client(3).BFAdd(t.Context(), "k", "still works").Err())
}

func TestSettingsReachTheEngine(t *testing.T) {
	config := filepath.Join(t.TempDir(), "ffkv.hcl")
	noError(t, os.WriteFile(config, []byte(`max_filter_bytes = "1MiB"`), 0o600))
	d := start(t, "--config", config)
	err := d.client(3).BFReserve(t.Context(), "k", 0.01, 1_000_000).Err()
	if err == nil || !strings.Contains(err.Error(), "1.0 MiB limit") || !strings.Contains(d.logged(), "volatile") {
		t.Errorf("got %v\n%s", err, d.logged())
	}
}

func TestAConnectionEndsAlone(t *testing.T) {
	const noHTTP = "-ERR Protocol error: this port does not serve HTTP\r\n"
	d := start(t)
	bystander := d.client(3)
	noError(t, bystander.BFAdd(t.Context(), "k", "a").Err())
	for request, want := range map[string]string{
		"\r\nECHO \"in line\"\r\nQUIT\r\nDEL k\r\n":       "$7\r\nin line\r\n+OK\r\n",
		"PING\r\n*1\r\n$-2\r\nDEL k\r\n":                  "+PONG\r\n-ERR Protocol error: invalid bulk length",
		"PUT /a HTTP/1.0\r\n\r\nDEL k\r\n":                noHTTP,
		"POST / HTTP/1.1\r\nHost: a\r\n\r\nDEL k\r\n":     noHTTP,
		"GET /it's?a=\"b HTTP/1.1\nDEL k\n":               noHTTP,
		"PUT http://a/ HTTP/1.0\r\n\r\nDEL k\r\n":         noHTTP,
		"PRI * HTTP/2.0\r\n\r\nDEL k\r\n":                 noHTTP,
		"CONNECT a:1 HTTP/1.1\r\nhost:a\r\n\r\nDEL k\r\n": "-ERR unknown command 'CONNECT'\r\n" + noHTTP,
		"SET protocol HTTP/1.1\r\nQUIT\r\n":               "+OK\r\n+OK\r\n",
	} {
		conn := d.dial()
		_, err := io.WriteString(conn, request)
		noError(t, err)
		got, err := io.ReadAll(conn)
		if noError(t, err); !strings.HasPrefix(string(got), want) {
			t.Errorf("%q: got %q", request, got)
		}
	}
	if present, err := bystander.BFExists(t.Context(), "k", "a").Result(); !present {
		t.Errorf("the key is gone: %v", err)
	}
}

func TestConnectionsCannotStarveTheLog(t *testing.T) {
	cmd := daemonCommand(t, "--data-dir", t.TempDir())
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n 100 && exec "$@"`, "sh"}, cmd.Args...)
	d := launch(t, cmd)
	first := resp.NewClient(d.dial())
	for range 120 {
		d.dial()
	}
	if got, err := io.ReadAll(d.dial()); !strings.Contains(string(got), "max number of clients") {
		t.Errorf("a connection over the limit got %q, %v", got, err)
	}
	for _, command := range [][]string{{"BF.ADD", "k", "a"}, {"FFKV.CHECKPOINT"}} {
		if reply, err := first.Do(command...); err != nil || reply.Type == resp.Error {
			t.Errorf("%q: got %+v, %v", command, reply, err)
		}
	}
}

// The replies are far more than the server keeps for a client that does not read.
func TestClientMayWriteAMillionCommandsBeforeItReads(t *testing.T) {
	const rounds = 500_000
	text, conn := strings.Repeat("x", 600), start(t, "--data-dir", t.TempDir()).dial()
	_, err := io.WriteString(conn, "SET text "+text+"\r\n"+strings.Repeat("INCR n\r\nGET text\r\n", rounds))
	noError(t, err)
	replies := bufio.NewScanner(conn)
	expectLine := func(want string) {
		if !replies.Scan() || string(replies.Bytes()) != want {
			t.Fatalf("got %q and error %v, want %.20q", replies.Text(), replies.Err(), want)
		}
	}
	expectLine("+OK")
	for i := range rounds {
		expectLine(":" + strconv.Itoa(i+1))
		expectLine("$600")
		expectLine(text)
	}
}
