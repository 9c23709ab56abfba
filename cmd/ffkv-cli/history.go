package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"

	"github.com/peterh/liner"
)

const historyVariable = "FFKVCLI_HISTFILE"

// secret finds the commands of ffkv and Redis that take a password, also among
// other words or in broken quotes.
var secret = regexp.MustCompile(`(?i)(^|[\s"'])(auth2?|setuser|requirepass|masterauth)($|[\s"'])`)

// history keeps the prompt's lines from one run to the next.
type history struct {
	editor *liner.State
	path   string // empty for none
}

func openHistory(editor *liner.State) *history {
	path, set := os.LookupEnv(historyVariable)
	if home, err := os.UserHomeDir(); !set && err == nil {
		path = filepath.Join(home, ".ffkvcli_history")
	}
	if past, err := os.ReadFile(path); err == nil {
		_, _ = editor.ReadHistory(bytes.NewReader(past)) // It keeps the lines before a bad one.
	}
	return &history{editor, path}
}

func (h *history) add(line string) {
	if secret.MatchString(line) || login.MatchString(line) {
		return
	}
	if h.editor.AppendHistory(line); h.path == "" {
		return
	}
	var lines bytes.Buffer
	_, _ = h.editor.WriteHistory(&lines) // A Buffer takes everything.
	if err := os.WriteFile(h.path, lines.Bytes(), 0o600); err != nil {
		warn("the history will not be saved: " + err.Error())
		h.path = ""
	}
}
