package main

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestEachVerbsHelpHasAnExampleThatItTakes(t *testing.T) {
	for _, v := range verbs {
		var help strings.Builder
		o := newOptions()
		o.stdout.Reset(&help)
		err := o.run(append(strings.Fields(v.example), "--help"))
		if _ = o.stdout.Flush(); err != nil || !strings.Contains(help.String(), "Example:\n  ffkv-cli "+v.name+" ") {
			t.Errorf("%s: got %v and\n%s", v.name, err, help.String())
		}
	}
}

func TestURLs(t *testing.T) {
	for text, want := range map[string][]string{
		"redis://example.com":            {"example.com:6382", "", "", "", "false"},
		"rediss://[::1]:7/3":             {"[::1]:7", "3", "", "", "true"},
		"redis://ann:p%40ss@example.com": {"example.com:6382", "", "ann", "p@ss", "false"},
		"redis://:secret@:7/":            {"127.0.0.1:7", "", "", "secret", "false"},
		"redis://secret@example.com":     {"example.com:6382", "", "", "secret", "false"},
		"redis://:secret@example.com/x":  nil, "redis://:secret%@example.com": nil, "http://:secret@example.com": nil,
		"example.com:7": nil, "redis://example.com?db=secret": nil, "": nil,
	} {
		var to target
		err := to.setURL(text)
		got := []string{to.where(), to.db, to.user, to.password, strconv.FormatBool(to.encrypted)}
		if want != nil && (err != nil || !slices.Equal(got, want)) ||
			want == nil && (err == nil || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}
