//go:build unix

package integration

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/creack/pty"
)

// terminal is ffkv-cli as a person sees it.
type terminal struct {
	t      *testing.T
	file   *os.File
	unread []byte
}

func onTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	cmd.Env = append(cmd.Env, "TERM=xterm")
	file, err := pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 40, Cols: 120}, cmd.SysProcAttr)
	noError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &terminal{t: t, file: file}
}

// await waits for output. If there is none, the end of the command's patience ends the wait.
func (term *terminal) await(pattern string) {
	term.t.Helper()
	for wanted, buf := regexp.MustCompile(pattern), make([]byte, 4096); ; {
		if at := wanted.FindIndex(term.unread); at != nil {
			term.unread = term.unread[at[1]:]
			return
		}
		n, err := term.file.Read(buf)
		if term.unread = append(term.unread, buf[:n]...); err != nil {
			term.t.Fatalf("got %q, want %s", term.unread, pattern)
		}
	}
}

// enter types at a fresh prompt, and waits for an answer and the next.
func (term *terminal) enter(keys, answer string) {
	term.t.Helper()
	_, err := io.WriteString(term.file, keys+"\r")
	noError(term.t, err)
	term.await(`(?s)\n.*` + answer)
}

func TestPrompt(t *testing.T) {
	d, history := start(t), filepath.Join(t.TempDir(), "history")
	open := func() (*terminal, *exec.Cmd) {
		cmd := command(t, "ffkv-cli", d.flags()...)
		cmd.Env = append(cmd.Env, "FFKVCLI_HISTFILE="+history)
		term := onTerminal(t, cmd)
		term.await(d.address + "> ")
		return term, cmd
	}
	term, cmd := open()
	term.enter("bf.ma\tseen a b", `2\) \(integer\) 1\r\n\S+> `)
	term.enter("help cf.de", `CF.DEL key item.*> `)
	term.enter(`ECHO "\x1b[2J"`, `"\\x1b\[2J"\r\n\S+> `)
	term.enter("AUTH default hunter2", `OK.*> `)
	term.enter(`hello 2 "auth" default "hunter2`, `unbalanced.*> `)
	term.enter("SELECT 3", `\[3\]> `)
	term.enter("MULTI", `\(TX\)> `)
	term.enter("EXEC x", `\(TX\)> `)
	term.enter("DISCARD", `\[3\]> `)
	succeed(t, d.flags(), "CLIENT", "KILL", "SKIPME", "yes")
	term.enter("SELECT 4", `may or may not have run.*> `)
	term.enter("INCR n", `not run.*> `)
	term.enter("connect", `PONG.*\[3\]> `)
	term.enter("INCR n", `\(integer\) 1\r\n\S+> `)
	term.enter("quit", "")
	noError(t, cmd.Wait())

	term, _ = open()
	term.enter("\x1b[A", `\(integer\) 1\r\n\S+> `)
	runSteps(t, d.flags(), cliStep{"-n 3 GET n", outcome{stdout: "1\n"}})
	saved, err := os.ReadFile(history)
	info, _ := os.Stat(history)
	if noError(t, err); regexp.MustCompile("hunter").Match(saved) || info.Mode() != 0o600 {
		t.Errorf("the history, with mode %v, is\n%s", info.Mode(), saved)
	}
}

func TestLongWorkShowsProgressOnATerminal(t *testing.T) {
	d := start(t)
	succeed(t, d.flags(), "SET", "k", "v")
	succeed(t, d.flags(), "load", "large", writeFile(t, "items", lines("item", 100_000)), "--capacity", "1e7")
	onTerminal(t, command(t, "ffkv-cli", append(d.flags(), "backup", "-")...)).await("is a terminal")

	// A slow reader makes the work long.
	cmd := command(t, "ffkv-cli", append(d.flags(), "backup", "-")...)
	stdout, _ := cmd.StdoutPipe()
	term := onTerminal(t, cmd)
	go func() {
		for err := error(nil); err == nil; time.Sleep(50 * time.Millisecond) {
			_, err = io.CopyN(io.Discard, stdout, 32<<10)
		}
	}()
	term.await(`backing up [\d.]+ \w+ / [\d.]+ MiB .*iB/s \w+ left`)
	term.await("backed up 2 keys")
}
