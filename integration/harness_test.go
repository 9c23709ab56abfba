// Package integration tests the built programs from outside, with real clients.
// Go's test cache cannot see their sources, so run it with -count=1.
package integration

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// patience only ends a hang.
const patience = 8 * time.Minute

var binDir string

var thorough = flag.Bool("thorough", false, "also run the slowest tests, and optimise the daemon by its profile")

func TestMain(m *testing.M) {
	flag.Parse()
	logging.Disable() // go-redis reports each connection that a kill breaks.
	var err error
	if binDir, err = os.MkdirTemp("", "ffkv-bin"); err == nil {
		err = build()
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(binDir)
	os.Exit(status)
}

func hasRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// build gives the programs the race detector if the tests have it.
func build() error {
	args := []string{"build", "-o", binDir}
	if hasRaceDetector() {
		args = append(args, "-race")
	}
	if !*thorough {
		args = append(args, "-pgo=off") // The profile has every package compiled again.
	}
	if output, err := exec.Command("go", append(args, "../cmd/...")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, filepath.Join(binDir, program), args...)
	cmd.Env = append(os.Environ(), "FFKVCLI_AUTH=", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

type outcome struct {
	stdout, stderr string
	status         int
}

func run(t *testing.T, program string, args ...string) outcome {
	t.Helper()
	return finish(t, command(t, program, args...))
}

// feed runs ffkv-cli with a pipe for standard input.
func feed(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	cmd := command(t, "ffkv-cli", args...)
	cmd.Stdin = strings.NewReader(stdin)
	return finish(t, cmd)
}

func finish(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// daemon is a running ffkv on a port of its own.
type daemon struct {
	t       *testing.T
	cmd     *exec.Cmd
	address string
	exited  chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

var readyLine = regexp.MustCompile(`(?:ready: address=|"@message":"ready".*"address":")([^\s"]+)`)

func start(t *testing.T, args ...string) *daemon {
	t.Helper()
	return launch(t, daemonCommand(t, args...))
}

func daemonCommand(t *testing.T, args ...string) *exec.Cmd {
	return command(t, "ffkv", append(args, "--bind", "127.0.0.1:0")...)
}

func launch(t *testing.T, cmd *exec.Cmd) *daemon {
	t.Helper()
	d := &daemon{t: t, cmd: cmd, exited: make(chan struct{})}
	stderr, err := d.cmd.StderrPipe()
	noError(t, err)
	noError(t, d.cmd.Start())
	ready := make(chan string, 1)
	go func() {
		defer close(d.exited)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			d.mu.Lock()
			fmt.Fprintln(&d.log, lines.Text())
			d.mu.Unlock()
			if match := readyLine.FindStringSubmatch(lines.Text()); match != nil {
				ready <- match[1]
			}
		}
		_ = d.cmd.Wait() // stop reports the status.
	}()
	t.Cleanup(func() {
		if d.stop(os.Kill); strings.Contains(d.logged(), "DATA RACE") || strings.Contains(d.logged(), "panic") {
			t.Error(d.logged())
		}
	})
	select {
	case d.address = <-ready:
	case <-d.exited:
		t.Fatalf("ffkv did not start:\n%s", d.logged())
	}
	return d
}

func (d *daemon) logged() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.String()
}

func (d *daemon) stop(signal os.Signal) (status int) {
	_ = d.cmd.Process.Signal(signal) // It may have exited already.
	<-d.exited
	return d.cmd.ProcessState.ExitCode()
}

func (d *daemon) port() string { return d.address[strings.LastIndex(d.address, ":")+1:] }

// client never retries, since a repeated CF.ADD counts twice.
func (d *daemon) client(protocol int) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr: d.address, Protocol: protocol, MaxRetries: -1, DialerRetries: 1, ReadTimeout: patience, WriteTimeout: patience,
	})
	d.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (d *daemon) dial() net.Conn {
	d.t.Helper()
	conn, err := net.Dial("tcp", d.address)
	noError(d.t, err)
	d.t.Cleanup(func() { _ = conn.Close() })
	noError(d.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}
