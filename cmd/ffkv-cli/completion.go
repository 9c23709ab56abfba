package main

import (
	"context"
	"slices"
	"strings"

	"github.com/ffkv/ffkv/cmd/internal/completion"
	"github.com/ffkv/ffkv/protocol"
)

var completionVerb = verb{
	name: "completion", args: "SHELL", summary: "Print the script that completes ffkv and ffkv-cli in bash, zsh or fish",
	details: `Run it from the shell's start-up file: eval "$(ffkv-cli completion bash)"`,
	example: "completion bash",
	declare: plain(func(_ context.Context, o *options, args []string) error {
		script, err := completion.Script(args[0])
		o.print(script)
		return err
	}),
}

// choices are what the next word of a command line can be, or none for a file or free text.
func (o *options) choices(line completion.Line) (choices []string) {
	if o.flags.Parse(line.Before) != nil { // An option waits for its value.
		return nil
	}
	words, isOption := o.flags.Args(), strings.HasPrefix(line.Word, "-")
	switch v := findVerb(o.flags.Arg(0)); {
	case v != nil && isOption:
		flags, _ := o.flagsOf(v)
		return completion.Flags(flags)
	case v == &completionVerb && len(words) == 1:
		return slices.Clone(completion.Shells)
	case len(words) == 0 && isOption:
		return completion.Flags(o.flags)
	case len(words) == 0:
		for _, v := range verbs {
			choices = append(choices, v.name)
		}
	}
	for _, c := range protocol.Commands() {
		if name := strings.Fields(c.Name); len(name) > len(words) && slices.EqualFunc(name[:len(words)], words, strings.EqualFold) {
			choices = append(choices, name[len(words)])
		}
	}
	return choices
}
