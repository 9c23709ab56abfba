//go:build unix

package integration

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// interruptHalfway gives ffkv-cli most of its input, and then a signal. The input
// ends at the same moment, as it does when Ctrl-C stops a whole pipeline.
func interruptHalfway(t *testing.T, signal os.Signal, input string, args ...string) outcome {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t, "ffkv-cli", args...)
	stdin, _ := cmd.StdinPipe()
	cmd.Stderr = &stderr
	noError(t, cmd.Start())
	_, err := io.WriteString(stdin, input[:len(input)-10])
	noError(t, err)
	noError(t, cmd.Process.Signal(signal))
	noError(t, stdin.Close())
	_ = cmd.Wait() // The status is returned.
	return outcome{"", stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestInterruptedWorkLeavesNothingThatLooksWhole(t *testing.T) {
	source, items, stopped := start(t), lines("item", 1_000_000), outcome{"", "interrupted", 130}
	feed(t, items, append(source.flags(), "load", "k", "-", "--error", "1e-6")...)
	inputs := map[string]string{
		"load k - --capacity 1e6": items, "load k -": items,
		"import k -": succeed(t, source.flags(), "export", "k", "-"), "restore -": succeed(t, source.flags(), "backup", "-"),
	}
	server, home := start(t), t.TempDir()
	for line, input := range inputs {
		for _, target := range [][]string{server.flags(), {"--data-dir", home}, {"--data-dir", home + "/new"}} {
			interruptHalfway(t, os.Interrupt, input, append(strings.Fields(line), target...)...).require(t, stopped)
		}
		requireEntries(t, home)
		requireListing(t, server.flags(), nil)
	}

	interruptHalfway(t, os.Kill, inputs["restore -"], "restore", "-", "--data-dir", home+"/new")
	interruptHalfway(t, os.Kill, items, append(server.flags(), "load", "k", "-", "--capacity", "1e6")...)
	left := strings.TrimSpace(succeed(t, server.flags(), "KEYS", "*"))
	if _, err := os.Stat(home + "/new"); err == nil || !strings.HasPrefix(left, "k:ffkv-partial:") || succeed(t, server.flags(), "TTL", left) == "-1\n" {
		t.Errorf("a kill left the directory (%v), or the key %q for good", err, left)
	}
}

func TestInterruptedBackupKeepsTheOldFile(t *testing.T) {
	d, file := start(t), writeFile(t, "backup", "old")
	noError(t, d.cmd.Process.Signal(syscall.SIGSTOP))
	cmd := command(t, "ffkv-cli", append(d.flags(), "backup", file, "--force")...)
	noError(t, cmd.Start())
	for entries := []os.DirEntry{}; len(entries) < 2; time.Sleep(time.Millisecond) {
		entries, _ = os.ReadDir(filepath.Dir(file))
	}
	noError(t, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait() // The status is checked.
	requireEntries(t, filepath.Dir(file), "backup")
	if kept, _ := os.ReadFile(file); string(kept) != "old" || cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("got %v, and the file is %.20q", cmd.ProcessState, kept)
	}
}

func TestASignalEndsABackupIntoAStalledPipe(t *testing.T) {
	d := start(t)
	feed(t, lines("item", 500_000), append(d.flags(), "load", "k", "-")...)
	cmd := command(t, "ffkv-cli", append(d.flags(), "backup", "-")...)
	stdout, _ := cmd.StdoutPipe()
	noError(t, cmd.Start())
	_, err := io.CopyN(io.Discard, stdout, 1000)
	noError(t, err)
	noError(t, cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("got %v", cmd.ProcessState)
	}
}

// peakMemory watches ffkv-cli itself, since a child's resource usage starts from its parent's.
func peakMemory(t *testing.T, stdin io.Reader, args ...string) (peak uint64) {
	t.Helper()
	cmd := command(t, "ffkv-cli", args...)
	cmd.Stdin, cmd.Stderr = stdin, os.Stderr
	noError(t, cmd.Start())
	process, err := procfs.NewProc(cmd.Process.Pid)
	noError(t, err)
	for status, _ := process.NewStatus(); status.VmHWM > 0; time.Sleep(5 * time.Millisecond) {
		peak = max(peak, status.VmHWM)
		status, _ = process.NewStatus()
	}
	noError(t, cmd.Wait())
	return peak
}

func TestTheClientsMemoryDoesNotGrowWithTheData(t *testing.T) {
	if _, err := procfs.Self(); err != nil || hasRaceDetector() {
		t.Skip("it needs Linux, and the race detector takes memory of its own")
	}
	const dataBytes, allowed = 128 << 20, 80 << 20
	source, target, home := start(t, "--max-filter-bytes", "1GiB"), start(t, "--max-filter-bytes", "1GiB"), t.TempDir()
	noise := make([]byte, dataBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
	noError(t, source.client(3).Set(t.Context(), "string", noise, 0).Err())
	for _, args := range [][]string{
		append(source.flags(), "load", "filter", "-", "--verbatim", "--capacity", "1e8"),
		append(source.flags(), "load", "sized", "-", "--verbatim"),
		append(source.flags(), "export", "filter", home+"/filter"),
		append(source.flags(), "backup", home+"/backup"),
		append(target.flags(), "restore", home+"/backup"),
		append(target.flags(), "import", "copy", home+"/filter"),
		append(source.flags(), "migrate", "--to", "redis://"+target.address),
	} {
		var stdin io.Reader
		if slices.Contains(args, "-") {
			stdin = strings.NewReader(string(noise))
		}
		if peak := peakMemory(t, stdin, args...); peak == 0 || peak > allowed {
			t.Errorf("%s took %d MiB", args, peak>>20)
		}
	}
}
