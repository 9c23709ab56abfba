//go:build unix

package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ffkv/ffkv/protocol/resp"
)

var (
	withMetrics = []string{"--metrics-bind", "127.0.0.1:0"}
	metricsLine = regexp.MustCompile(`serving metrics.*?(127\.0\.0\.1:\d+)`)
)

func fetch(t *testing.T, log, path string) string {
	t.Helper()
	response, err := http.Get("http://" + metricsLine.FindStringSubmatch(log)[1] + path)
	noError(t, err)
	defer response.Body.Close() //nolint:errcheck // It has been read.
	body, err := io.ReadAll(response.Body)
	noError(t, err)
	return fmt.Sprintf("%d\n%s", response.StatusCode, body)
}

func (d *daemon) metrics() map[string]float64 {
	all := map[string]float64{}
	for line := range strings.Lines(fetch(d.t, d.logged(), "/metrics")) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "ffkv_") {
			all[series], _ = strconv.ParseFloat(value, 64)
		}
	}
	return all
}

func TestMetricsFollowTheWork(t *testing.T) {
	d := startSecure(t, append(withMetrics, "--data-dir", t.TempDir(), "--max-memory", "1GiB", "--storage", "hybrid")...)
	feed(t, "BF.RESERVE full 1e-9 2 NONSCALING\nBF.MADD full a b c d e\nBF.ADD roomy a\nBF.ADD roomy b\nSELECT 9\nCF.RESERVE c 100 EXPANSION 0 ERROR 1e-9\nCF.INSERT c ITEMS "+
		strings.Join(someItems(95), " ")+"\nSAVE\nSET after v\n", d.flagsOf("root")...)
	app := d.dialAs("app")
	for _, line := range []string{"GET other", "NOSUCH", "GET app:a", "GET app:b"} {
		say(t, app, line)
	}
	d.reload("{")
	eventually(t, "the reload was counted", func() bool { return d.metrics()["ffkv_reload_failed"] == 1 })
	got := d.metrics()
	for series, want := range map[string]float64{
		`ffkv_commands_total{command="bf.add"}`: 2, `ffkv_commands_total{command="get"}`: 2, `ffkv_commands_total{command="del"}`: 0,
		`ffkv_errors_total{code="NOPERM"}`: 1, `ffkv_errors_total{code="ERR"}`: 1, `ffkv_reply_seconds_count{command="get"}`: 2,
		"ffkv_refused_inserts_total": 3, "ffkv_filters_near_limit": 2, "ffkv_checkpoints_total": 1, "ffkv_keys": 4,
		"ffkv_memory_limit_bytes": 1 << 30, "ffkv_ready": 1, "ffkv_reload_failed": 1, "ffkv_disk_full": 0, "ffkv_connections_total": 2,
	} {
		if value, found := got[series]; !found || value != want {
			t.Errorf("%s is %v, want %v", series, value, want)
		}
	}
	for _, series := range []string{
		"ffkv_wal_bytes_total", "ffkv_wal_unsaved_bytes", "ffkv_wal_sync_seconds_sum", "ffkv_checkpoint_age_seconds", "ffkv_checkpoint_duration_seconds",
		"ffkv_memory_used_bytes", "ffkv_tls_certificate_expiry_timestamp_seconds", "ffkv_connections",
	} {
		if got[series] <= 0 {
			t.Errorf("%s is %v", series, got[series])
		}
	}
	eventually(t, "the log named the filters", func() bool {
		return strings.Contains(d.logged(), `db=9 key="c"`) && strings.Contains(d.logged(), `db=0 key="full"`)
	})

	manual, err := os.ReadFile("../docs/monitoring.md")
	noError(t, err)
	alerts, err := os.ReadFile("../packaging/alerts.yml")
	noError(t, err)
	served := map[string]bool{}
	for series := range got {
		name, _, _ := strings.Cut(series, "{")
		served[name] = true
		requireContains(t, string(manual), "`"+regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, "")+"`")
	}
	for _, name := range regexp.MustCompile(`ffkv_\w+`).FindAllString(string(alerts), -1) {
		expect(t, name+" is served", true)(served[name], nil)
	}
}

// A log segment that is a named pipe holds the recovery up.
func TestDaemonIsAliveAndNotReadyWhileItRecovers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	succeed(t, []string{"--data-dir", dir}, "SET", "k", "v")
	noError(t, syscall.Mkfifo(filepath.Join(dir, "wal", "000099.log"), 0o600))
	cmd := daemonCommand(t, append(withMetrics, "--data-dir", dir)...)
	stderr, err := cmd.StderrPipe()
	noError(t, err)
	noError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	log, err := bufio.NewReader(stderr).ReadString('\n')
	noError(t, err)
	noError(t, cmd.Process.Signal(syscall.SIGHUP))
	expect(t, "health", "200\nok\n")(fetch(t, log, "/healthz"), nil)
	expect(t, "readiness", "503\nrecovering\n")(fetch(t, log, "/readyz"), nil)
	requireContains(t, fetch(t, log, "/metrics"), "\nffkv_ready 0\n")
	noError(t, cmd.Process.Signal(syscall.SIGTERM))
	expect(t, "the end", "signal: terminated")(fmt.Sprint(cmd.Wait()), nil)
}

func TestDaemonTellsSystemdAndProbesThatItIsReady(t *testing.T) {
	systemd, err := net.ListenPacket("unixgram", startSecure(t).path("notify"))
	noError(t, err)
	t.Cleanup(func() { _ = systemd.Close() })
	cmd := daemonCommand(t, withMetrics...)
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+systemd.LocalAddr().String())
	d := launch(t, cmd)
	expect(t, "readiness", "200\nready\n")(fetch(t, d.logged(), "/readyz"), nil)
	d.stop(syscall.SIGTERM)
	for _, want := range []string{"READY=1", "STOPPING=1"} {
		message := make([]byte, 100)
		n, _, err := systemd.ReadFrom(message)
		expect(t, "the message", want)(string(message[:n]), err)
	}
}

func TestNothingThatClientsSendLeaksOrForgesALine(t *testing.T) {
	const secret, forgery = "hunter2", "k\r\n+forged\n2027-01-01T00:00:00.000Z [INFO]  ffkv: forged \x1b[2J"
	for _, format := range []string{"text", "json"} {
		d := start(t, append(withMetrics, "--config", writeFile(t, "ffkv.hcl", rootUser+appUser), "--data-dir", t.TempDir(),
			"--log-level", "debug", "--log-format", format, "--slowlog-threshold", "1ns")...)
		conn := d.dial()
		client, shown := resp.NewClient(conn), ""
		for _, request := range [][]string{
			{"AUTH", secret}, {"AUTH", secret + forgery, "root"}, {"AUTH", "root", secret}, {secret}, {"AUTH", "app", appPassword}, {"GET", forgery},
			{"AUTH", "root", appPassword}, {forgery}, {"CLIENT", "SETNAME", forgery}, {"BF.RESERVE", forgery, "0.01", "1", "NONSCALING"},
			{"BF.MADD", forgery, secret, secret + "2", secret + "3"}, {"SET", "k", secret}, {"INCR", "k"}, {"SETEX", "k", secret, "10"},
			{"BF.MERGE", "m", forgery, forgery + "2"}, {"ACL", "DRYRUN", "app", "SET", forgery, secret}, {"SAVE"}, {"SLOWLOG", "GET", "-1"},
		} {
			reply, err := client.Do(request...)
			noError(t, err)
			shown += fmt.Sprint(reply)
		}
		expect(t, "the next reply", "+PONG")(say(t, conn, "PING"), nil)
		shown += say(t, conn, "*1\r\n"+secret) + fetch(t, d.logged(), "/metrics")
		d.stop(syscall.SIGTERM)
		if shown += d.logged(); strings.Contains(shown, secret) || strings.Contains(d.logged(), "\x1b") {
			t.Errorf("%s: got %s", format, shown)
		}
		requireContains(t, d.logged(), "near its limit", "refused a login", "closed a connection")
		for line := range strings.Lines(d.logged()) {
			if strings.HasPrefix(line, "2027-01-01") || strings.HasPrefix(line, "+") || json.Valid([]byte(line)) != (format == "json") {
				t.Errorf("%s: got the line %q", format, line)
			}
		}
	}
}
