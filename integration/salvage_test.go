package integration

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// fingerprint changes with any file under a directory.
func fingerprint(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	noError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			all[path] = fmt.Sprint(info.Size(), info.ModTime())
		}
		return err
	}))
	return all
}

func TestVerifyInspectAndSalvageChangeNothing(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	d := start(t, "--data-dir", dir)
	fillMixed(t, d.flags())
	runSteps(t, d.flags(), cliStep{"SAVE", outcome{stdout: "OK\n"}}, cliStep{"SET before 1", outcome{stdout: "OK\n"}})
	want := listing(t, d.flags())
	for _, line := range []string{"SET hit needle", "BF.ADD bloom after", "SET last 1"} {
		succeed(t, d.flags(), strings.Fields(line)...)
	}
	whole := listing(t, d.flags())
	d.stop(os.Kill)

	before := fingerprint(t, dir)
	runSteps(t, nil,
		cliStep{"salvage " + dir + " -a secret", outcome{"", "needs --data-dir NEW", 2}},
		cliStep{"verify " + dir, outcome{stdout: "sound: data directory with 11 keys\n"}},
		cliStep{"salvage " + dir + " --data-dir " + home + "/whole", outcome{stdout: "nothing was lost\nkept 11 keys\n"}},
	)
	requireListing(t, []string{"--data-dir", dir}, whole)
	if got := slices.Sorted(strings.Lines(succeed(t, nil, "inspect", dir, "--json"))); !slices.Equal(got, whole) || !maps.Equal(before, fingerprint(t, dir)) {
		t.Fatalf("the directory changed, or holds %s", got)
	}

	logs, _ := filepath.Glob(dir + "/wal/*.log")
	log, err := os.ReadFile(logs[len(logs)-1])
	noError(t, err)
	noError(t, os.WriteFile(logs[len(logs)-1], []byte(strings.Replace(string(log), "needle", "noodle", 1)), 0o600))
	before = fingerprint(t, dir)
	runSteps(t, nil, cliStep{"verify " + dir, outcome{"", "checksum mismatch", 1}})
	_, report, _ := strings.Cut(succeed(t, nil, "salvage", dir, "--data-dir", home+"/salvaged"), "\n")
	if report != `lost: 14 bytes of the log, which may have changed any key
lost: changes to "hit" in database 0, to judge by those bytes
lost: 2 sound records beyond the damage
lost: changes to "bloom" in database 0
lost: changes to "last" in database 0
kept 9 keys
` || !maps.Equal(before, fingerprint(t, dir)) {
		t.Errorf("the directory changed, or the report is\n%s", report)
	}
	requireListing(t, start(t, "--data-dir", home+"/salvaged").flags(), want)

	noError(t, os.RemoveAll(dir+"/checkpoint"))
	if got := run(t, "ffkv-cli", "salvage", dir, "--data-dir", home+"/empty"); got.status != 1 {
		t.Errorf("with nothing to keep, got %+v", got)
	}
	requireEntries(t, home, "salvaged", "whole")
}
