package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// cliStep is a command line and what it must give. Only a part of stderr is compared.
type cliStep struct {
	line string
	outcome
}

func runSteps(t *testing.T, target []string, steps ...cliStep) {
	t.Helper()
	for _, step := range steps {
		got := run(t, "ffkv-cli", slices.Concat(target, strings.Fields(step.line))...)
		if got.status != step.status || got.stdout != step.stdout || !strings.Contains(got.stderr, step.stderr) ||
			step.stderr == "" && got.stderr != "" {
			t.Errorf("%s %s: got %+v, want %+v", target, step.line, got, step.outcome)
		}
	}
}

var (
	writeSteps = []cliStep{
		{"BF.RESERVE docs:bloom 0.01 1000", outcome{stdout: "OK\n"}},
		{"BF.MADD docs:bloom alice bob", outcome{stdout: "1\n1\n"}},
		{"CF.INSERT c ITEMS --json -p -p", outcome{stdout: "1\n1\n1\n"}},
		{"BF.INSERT one CAPACITY 1 NONSCALING ITEMS a b", outcome{"1\nERR non scaling filter is full\n", "is full", 1}},
		{"FFKV.CHECKPOINT", outcome{stdout: "OK\n"}},
		{"BF.ADD docs:bloom carol", outcome{stdout: "1\n"}},
	}
	readSteps = []cliStep{
		{"-3 --json BF.EXISTS docs:bloom alice", outcome{stdout: "true\n"}},
		{"--json BF.MEXISTS docs:bloom carol dave", outcome{stdout: "[1,0]\n"}},
		{"-3 --json BF.INFO docs:bloom", outcome{
			stdout: `{"Capacity":1000,"Size":1408,"Number of filters":1,"Number of items inserted":3,"Expansion rate":2}` + "\n",
		}},
		{"CF.COUNT c -p", outcome{stdout: "2\n"}},
		{"CF.INFO docs:bloom", outcome{"", "WRONGTYPE", 1}},
		{"--json NOPE", outcome{`{"error":"ERR unknown command 'NOPE'"}` + "\n", "unknown command", 1}},
		{"", outcome{"", "no command", 2}},
		{"--jsn PING", outcome{"", "unknown flag", 2}},
	}
)

func TestCLIAgainstAServerAcrossAKill(t *testing.T) {
	dir := t.TempDir()
	d := start(t, "--data-dir", dir)
	runSteps(t, []string{"-p", d.port()}, writeSteps...)
	runSteps(t, []string{"--data-dir", dir}, cliStep{"PING", outcome{"", "reach it with -p", 2}})
	d.stop(os.Kill)
	runSteps(t, []string{"-p", d.port()}, cliStep{"PING", outcome{"", "cannot connect", 2}})

	d = start(t, "--data-dir", dir)
	runSteps(t, []string{"-h", "127.0.0.1", "-p", d.port()}, readSteps...)
	d.stop(os.Kill)
	runSteps(t, []string{"--data-dir", dir}, readSteps...)
}

func TestCLIAgainstADirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	target := []string{"--data-dir", dir}
	runSteps(t, target,
		cliStep{"BF.EXISTS k a", outcome{"", "not an ffkv data directory", 2}},
		cliStep{"DEL k", outcome{"", "not an ffkv data directory", 2}},
		cliStep{"BF.RESERVE k 1 1", outcome{"", "error rate", 1}},
		cliStep{"BF.SCANDUMP k 0", outcome{"", "needs a server", 2}},
		cliStep{"-p 1 PING", outcome{"", "not both", 2}},
	)
	if _, err := os.Stat(dir); err == nil {
		t.Error("a command that stores nothing made the directory")
	}
	runSteps(t, target, slices.Concat(writeSteps, readSteps)...)
	runSteps(t, target,
		cliStep{"BF.RESERVE big 0.01 60000000", outcome{"", "max_filter_bytes", 1}},
		cliStep{"--max-filter-bytes 100MiB BF.RESERVE big 0.01 60000000", outcome{stdout: "OK\n"}},
	)
	runSteps(t, []string{"-p", start(t, target...).port()}, readSteps...)
}

func TestShellCanCarryADump(t *testing.T) {
	from, to := start(t), start(t)
	items, f := testItems(t)[:100_000], bothFilters[0]
	noError(t, f.add(from.client(3), t.Context(), items).Err())
	for iterator := "0"; ; {
		reply := strings.Fields(run(t, "ffkv-cli", "-p", from.port(), "BF.SCANDUMP", f.key, iterator).stdout)
		if iterator = reply[0]; iterator == "0" {
			break
		}
		runSteps(t, []string{"-p", to.port(), "BF.LOADCHUNK", f.key}, cliStep{iterator + " " + reply[1], outcome{stdout: "OK\n"}})
	}
	f.requireAll(t, to.client(3), items)
}

func TestBenchRunsAloneAndChecksItsAnswers(t *testing.T) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		t.Skip("ffkv-bench reads CPU time from /proc")
	}
	got := run(t, "ffkv-bench", "--ffkv", filepath.Join(binDir, "ffkv"), "--dir", t.TempDir(),
		"--capacity", "100000", "--rounds", "1", "--rows", "1,000 items a command$|add, pipelines of 32|one connection")
	if got.status != 0 || strings.Count(got.stdout, "| Bloom ") != 4 || strings.Count(got.stdout, "| Cuckoo ") != 4 {
		t.Errorf("got %+v", got)
	}
}
