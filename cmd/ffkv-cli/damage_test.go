package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// status runs the program in this process, which makes thousands of runs quick.
func status(line string) int {
	o := newOptions()
	o.stdout.Reset(io.Discard)
	return exitStatus(o.run(strings.Fields(line)))
}

func TestEveryFlippedOrCutByteIsCaughtAndLeavesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, line := range []string{"CF.RESERVE c 4", "CF.ADD c a", "HSET h a b", "SET s v EX 9999", "export c filter", "backup backup"} {
		if status("--data-dir data "+line) != exitOK {
			t.Fatal(line)
		}
	}
	for file, verb := range map[string]string{"filter": "import k", "backup": "restore"} {
		sound, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		try := func(contents []byte, want int) {
			t.Helper()
			if err := os.WriteFile("copy", contents, 0o600); err != nil {
				t.Fatal(err)
			}
			verified, taken := status("verify copy"), status(verb+" copy --data-dir new/"+file)
			if left, _ := filepath.Glob("*"); verified != want || taken != want || want != exitOK && len(left) != 4 {
				t.Fatalf("%x: verify gave %d, and %s gave %d and left %v", contents, verified, verb, taken, left)
			}
		}
		for i := range sound {
			try(sound[:i], exitRefused)
			try(slices.Concat(sound[:i], []byte{sound[i] ^ 1<<(i%8)}, sound[i+1:]), exitRefused)
		}
		try(append(slices.Clip(sound), 0), exitRefused)
		if try(sound, exitOK); os.RemoveAll("new") != nil {
			t.Fatal("cannot tidy up")
		}
	}
}
