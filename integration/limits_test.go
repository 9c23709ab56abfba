package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
)

// converse sends all of a request, and returns the replies that come before the connection ends.
func (d *daemon) converse(request string) string {
	conn := d.dial()
	_, err := io.WriteString(conn, request)
	noError(d.t, err)
	replies, _ := io.ReadAll(conn) // What did come is compared.
	return string(replies)
}

func TestEachLimitIsASettingWithAClearRefusal(t *testing.T) {
	long := strings.Repeat("v", 3000)
	for setting, c := range map[string]struct{ request, want string }{
		"max-request-bytes=4KiB":     {"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$5000\r\n", `^-ERR Protocol error.*max_request_bytes is 4096`},
		"max-arguments=3":            {"MGET a b\r\nMGET a b c\r\n", `^\*2\s+\$-1\s+\$-1\s+-ERR Protocol error.*max_arguments is 3`},
		"max-reply-bytes=4KiB":       {"SET k " + long + "\r\nMGET k k\r\nQUIT\r\n", `-ERR a reply is limited to 4.0 KiB \(max_reply_bytes\)\s+\+OK`},
		"max-transaction-bytes=4KiB": {"MULTI\r\nSET a " + long + "\r\nSET b " + long + "\r\nEXEC\r\nQUIT\r\n", `QUEUED\s+-ERR .*max_transaction_bytes\)\s+-EXECABORT`},
		"max-tracked-keys=1":         {"HELLO 3\r\nCLIENT TRACKING ON\r\nGET a\r\nGET b\r\nQUIT\r\n", `invalidate`},
		"max-transfers=1":            {"BF.ADD k a\r\nBF.SCANDUMP k 0\r\nBF.SCANDUMP k 0\r\nQUIT\r\n", `FFKF.*\s+-ERR too many open transfers.*1 \(max_transfers\)`},
		"stall-timeout=50ms":         {"*1\r\n$4\r\nPI", `^-ERR the rest of a request has not come for 50ms`},
	} {
		if got := start(t, "--"+setting).converse(c.request); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %.300q", setting, got)
		}
	}
}

func say(t *testing.T, conn net.Conn, line string) string {
	t.Helper()
	_, err := fmt.Fprintf(conn, "%s\r\n", line)
	noError(t, err)
	reply, _ := bufio.NewReader(conn).ReadString('\n') // What did come is compared.
	return strings.TrimSpace(reply)
}

func TestLimitsOnConnectionsAndExportsFreeUpAgain(t *testing.T) {
	d := start(t, "--max-connections=2", "--max-exports=1")
	first, second := d.dial(), d.dial()
	got := say(t, first, "FFKV.EXPORT START") + say(t, second, "FFKV.EXPORT START") + d.converse("")
	if !regexp.MustCompile(`^:0-ERR too many .* 1 \(max_exports\).*-ERR max number of clients reached\r\n$`).MatchString(got) {
		t.Errorf("got %q", got)
	}
	noError(t, first.Close())
	eventually(t, "a connection was let in", func() bool { return say(t, d.dial(), "PING") == "+PONG" })
	eventually(t, "an export was let in", func() bool { return say(t, second, "FFKV.EXPORT START") == ":0" })
}

func TestIdleTransferEnds(t *testing.T) {
	d := start(t, "--max-exports=1", "--transfer-timeout=100ms")
	first, second := d.dial(), d.dial()
	say(t, first, "FFKV.EXPORT START")
	eventually(t, "the idle export ended", func() bool { return say(t, second, "FFKV.EXPORT START") == ":0" })
}

func TestClientThatReadsNothingIsDropped(t *testing.T) {
	for _, goesOnWriting := range []bool{true, false} {
		d := start(t, "--max-unread-reply-bytes=64KiB", "--max-waiting-request-bytes=64KiB", "--stall-timeout=1s")
		conn := d.dial()
		_, err := io.WriteString(conn, "SET k "+strings.Repeat("v", 1<<20)+"\r\n")
		for more := true; more && err == nil; more = goesOnWriting {
			_, err = io.WriteString(conn, strings.Repeat("GET k\r\n", 100))
		}
		eventually(t, "the log said why", func() bool { return strings.Contains(d.logged(), "max_unread_reply_bytes") })
	}
}

func TestManualListsEveryLimit(t *testing.T) {
	manual, err := os.ReadFile("../docs/limits.md")
	noError(t, err)
	settings := regexp.MustCompile(`--((?:max|min)-[a-z-]+|[a-z]+-timeout) .*\(default (.*)\)`).FindAllStringSubmatch(run(t, "ffkv", "--help").stdout, -1)
	for _, setting := range settings {
		if row := fmt.Sprintf("| `%s` | %s |", strings.ReplaceAll(setting[1], "-", "_"), setting[2]); !strings.Contains(string(manual), row) {
			t.Errorf("docs/limits.md lacks %s", row)
		}
	}
	if len(settings) < 15 {
		t.Errorf("the help has only %d limits", len(settings))
	}
}
