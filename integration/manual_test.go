package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func shellBlocks(t *testing.T, page string) (blocks []string) {
	text, err := os.ReadFile(page)
	noError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(block[1]))
	}
	return blocks
}

// runScript wants every command to succeed. The programs are on its path.
func runScript(t *testing.T, dir, script string, variables ...string) outcome {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-exc", script)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "PATH="+binDir+":"+os.Getenv("PATH")), variables...)
	got := finish(t, cmd)
	if got.status != 0 {
		t.Fatalf("%s\n%s", got.stdout, got.stderr)
	}
	return got
}

func TestTheRunbooksCommandsWork(t *testing.T) {
	home := t.TempDir()
	old, next := start(t, "--data-dir", filepath.Join(home, "data")), start(t, "--data-dir", t.TempDir())
	got := runScript(t, home, strings.Join(shellBlocks(t, "../docs/runbook.md"), ""), "PORT="+old.port(), "NEW_PORT="+next.port())
	if !strings.Contains(got.stdout, "lost: whatever followed") {
		t.Fatalf("%s\n%s", got.stdout, got.stderr)
	}
	runSteps(t, next.flags(), cliStep{"BF.MEXISTS seen alice carol", outcome{stdout: "1\n1\n"}})
	runSteps(t, []string{"--data-dir", filepath.Join(home, "salvaged")},
		cliStep{"BF.MEXISTS seen alice carol", outcome{stdout: "1\n1\n"}},
		cliStep{"BF.CARD seen:last-night", outcome{stdout: "2\n"}},
	)
}

func TestTheManualsUserCanLogIn(t *testing.T) {
	const password = `PASSWORD=a "$b\ü`
	home, blocks := t.TempDir(), shellBlocks(t, "../docs/security.md")
	runScript(t, home, blocks[0], password)
	d := start(t, "--config", filepath.Join(home, "ffkv.hcl"))
	expect(t, "the add", "1\n")(runScript(t, home, blocks[1], password, "PORT="+d.port()).stdout, nil)
}
