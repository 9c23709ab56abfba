package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheRunbooksCommandsWork(t *testing.T) {
	runbook, err := os.ReadFile("../docs/runbook.md")
	noError(t, err)
	home := t.TempDir()
	old, next := start(t, "--data-dir", filepath.Join(home, "data")), start(t, "--data-dir", t.TempDir())
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(runbook, -1) {
		script.Write(block[1])
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-exc", script.String())
	cmd.Dir, cmd.Env = home, append(os.Environ(), "PORT="+old.port(), "NEW_PORT="+next.port(), "PATH="+binDir+":"+os.Getenv("PATH"))
	if got := finish(t, cmd); got.status != 0 || !strings.Contains(got.stdout, "lost: whatever followed") {
		t.Fatalf("%s\n%s", got.stdout, got.stderr)
	}
	runSteps(t, next.flags(), cliStep{"BF.MEXISTS seen alice carol", outcome{stdout: "1\n1\n"}})
	runSteps(t, []string{"--data-dir", filepath.Join(home, "salvaged")},
		cliStep{"BF.MEXISTS seen alice carol", outcome{stdout: "1\n1\n"}},
		cliStep{"BF.CARD seen:last-night", outcome{stdout: "2\n"}},
	)
}
