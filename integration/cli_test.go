package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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
		if !got.fits(step.outcome) {
			t.Errorf("%s %s: got %+v, want %+v", target, step.line, got, step.outcome)
		}
	}
}

func (got outcome) fits(want outcome) bool {
	return got.status == want.status && got.stdout == want.stdout && strings.Contains(got.stderr, want.stderr) && (want.stderr != "" || got.stderr == "")
}

func (got outcome) require(t *testing.T, want outcome) {
	t.Helper()
	if !got.fits(want) {
		t.Fatalf("got %.2000v, want %+v", fmt.Sprintf("%+v", got), want)
	}
}

// succeed returns the output of ffkv-cli.
func succeed(t *testing.T, target []string, args ...string) string {
	t.Helper()
	got := run(t, "ffkv-cli", slices.Concat(target, args)...)
	if got.status != 0 {
		t.Fatalf("%s: %+v", args, got)
	}
	return got.stdout
}

func (d *daemon) flags() []string { return []string{"-p", d.port()} }

// onBothTargets runs a test against a server, and against a directory that does not exist yet.
func onBothTargets(t *testing.T, test func(t *testing.T, target []string)) {
	t.Run("server", func(t *testing.T) { test(t, start(t).flags()) })
	t.Run("directory", func(t *testing.T) { test(t, []string{"--data-dir", filepath.Join(t.TempDir(), "data")}) })
}

func writeFile(t *testing.T, name, contents string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	noError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

var (
	writeSteps = []cliStep{
		{"BF.RESERVE docs:bloom 0.01 1000", outcome{stdout: "OK\n"}},
		{"BF.MADD docs:bloom alice bob", outcome{stdout: "1\n1\n"}},
		{"CF.RESERVE c 1024 SEED 1", outcome{stdout: "OK\n"}},
		{"CF.INSERT c ITEMS --json -p -p", outcome{stdout: "1\n1\n1\n"}},
		{"BF.INSERT one CAPACITY 1 NONSCALING ITEMS a b", outcome{"1\nERR non scaling filter is full\n", "is full", 1}},
		{"SADD members a b", outcome{stdout: "2\n"}},
		{"-n 3 SET members elsewhere", outcome{stdout: "OK\n"}},
		{"FFKV.CHECKPOINT", outcome{stdout: "OK\n"}},
		{"BF.ADD docs:bloom carol", outcome{stdout: "1\n"}},
	}
	readSteps = []cliStep{
		{"-3 --json BF.EXISTS docs:bloom alice", outcome{stdout: "true\n"}},
		{"--json BF.MEXISTS docs:bloom carol dave", outcome{stdout: "[1,0]\n"}},
		{"-3 --json BF.INFO docs:bloom", outcome{
			stdout: `{"Capacity":1000,"Size":1472,"Number of filters":1,"Number of items inserted":3,"Expansion rate":2}` + "\n",
		}},
		{"-3 --json CF.STATS c", outcome{stdout: `{"error_rate":0.002,"estimated_error_rate":1.541e-06,"items":3,"capacity":1024,"fill":0.001953,` +
			`"bytes":1974,"bits_per_item":5264,"sub_filters":1,"refused_inserts":0,"seed":"1","items_until_limit":16776190}` + "\n"}},
		{"-n 3 GET members", outcome{stdout: "elsewhere\n"}},
		{"-n 16 DEL members", outcome{"", "out of range", 1}},
		{"-3 SMEMBERS members", outcome{stdout: "a\nb\n"}},
		{"-3 --json SMEMBERS members", outcome{stdout: `["a","b"]` + "\n"}},
		{"-3 INFO cluster", outcome{stdout: "# Cluster\r\ncluster_enabled:0\r\n\n"}},
		{"CF.COUNT c -p", outcome{stdout: "2\n"}},
		{"CF.INFO docs:bloom", outcome{"", "WRONGTYPE", 1}},
		{"--json NOPE", outcome{`{"error":"ERR unknown command 'NOPE'"}` + "\n", "unknown command", 1}},
		{"--no-raw -3 SMEMBERS members", outcome{stdout: "1) \"a\"\n2) \"b\"\n"}},
		{"-n 015 --json GET members", outcome{stdout: "null\n"}},
		{"backup file redis://:secret@localhost", outcome{"", `"redis://...@localhost"`, 2}},
		{"--raw --json PING", outcome{"", "only one of", 2}},
		{"--jsn PING", outcome{"", "unknown flag", 2}},
	}
)

func TestCLIAgainstAServerAcrossAKill(t *testing.T) {
	dir := t.TempDir()
	d := start(t, "--data-dir", dir)
	runSteps(t, []string{"-p", d.port()}, writeSteps...)
	runSteps(t, append(d.flags(), "--max-filter-bytes", "1GiB"),
		cliStep{"PING", outcome{"", "needs --data-dir", 2}}, cliStep{"import k -", outcome{"", "needs --data-dir", 2}},
	)
	succeed(t, nil, "plan", "--items", "9", "--error", "0.1", "--max-filter-bytes", "1GiB")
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

func TestPlanGivesCommandsThatAServerTakes(t *testing.T) {
	var choices []struct {
		Type, Reserve, Problem string
		Bytes                  float64
	}
	got := run(t, "ffkv-cli", "plan", "--items", "5e7", "--error", "0.01", "--item-bytes", "10", "--json")
	if noError(t, json.Unmarshal([]byte(got.stdout), &choices)); len(choices) != 3 || choices[2].Bytes != 5e8 {
		t.Fatalf("got %+v", got)
	}
	bloom, cuckoo := choices[0], choices[1]
	runSteps(t, []string{"-p", start(t).port()},
		cliStep{cuckoo.Reserve, outcome{"", "max_filter_bytes", 1}},
		cliStep{bloom.Reserve, outcome{stdout: "OK\n"}},
		cliStep{"BF.INFO key SIZE", outcome{stdout: fmt.Sprintf("%.0f\n", bloom.Bytes)}},
	)
	advice := regexp.MustCompile(`--max-filter-bytes \w+`).FindString(cuckoo.Problem)
	if bloom.Problem != "" || advice == "" {
		t.Fatalf("got %+v", choices)
	}
	runSteps(t, []string{"-p", start(t, strings.Fields(advice)...).port()}, cliStep{cuckoo.Reserve, outcome{stdout: "OK\n"}})
	runSteps(t, []string{"plan"},
		cliStep{"--items 100", outcome{"", "needs --items and --error", 2}},
		cliStep{"--items 100 --error 5", outcome{"", "between 0 and 1", 2}},
		cliStep{"--items 1.5 --error 0.1", outcome{"", "whole number", 2}},
	)
}

func TestManualShowsWhatPlanPrints(t *testing.T) {
	const line = "plan --items 10000000 --error 0.001"
	manual, err := os.ReadFile("../docs/sizing.md")
	noError(t, err)
	if got := run(t, "ffkv-cli", strings.Fields(line)...); !strings.Contains(string(manual), "$ ffkv-cli "+line+"\n"+got.stdout+"```") {
		t.Errorf("the manual lacks\n%s", got.stdout)
	}
}
