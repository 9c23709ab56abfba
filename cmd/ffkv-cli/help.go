package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/protocol"
)

const promptHelp = `Type a command, such as BF.ADD seen alice. Put an argument with spaces in "quotes",
within which \n and \xff are escapes. Tab completes a name, and Ctrl-R searches the history.

  help NAME   the commands whose names start so, such as: help bf.
  connect     make a new connection, to the same database
  quit        leave, as Ctrl-D does
`

func isHelp(command []string) bool { return isOneOf(command, "HELP", "?") }

func (o *options) showHelp(command []string) {
	topic := strings.Join(command[1:], " ")
	switch help := commandHelp(topic); {
	case topic == "":
		o.print(promptHelp)
	case findVerb(topic) != nil:
		o.print(fmt.Sprintf("%s is a verb of the program: see ffkv-cli %[1]s --help\n", topic))
	case help == "":
		o.print(fmt.Sprintf("No command starts with %q.\n", topic))
	default:
		o.print(help)
	}
}

// flagHelp leaves out that a switch can be given a value.
func flagHelp(flags *pflag.FlagSet) string {
	const value = "[=true|false]"
	return strings.ReplaceAll(flags.FlagUsages(), value, strings.Repeat(" ", len(value)))
}

func commandsStarting(prefix string) []protocol.Help {
	return slices.DeleteFunc(protocol.Commands(), func(c protocol.Help) bool { return !strings.HasPrefix(c.Name, strings.ToUpper(prefix)) })
}

func commandHelp(prefix string) string {
	var list strings.Builder
	for _, c := range commandsStarting(prefix) {
		fmt.Fprintf(&list, "  %s\n      %s\n", c.Usage, c.Summary)
	}
	return list.String()
}

// complete returns the lines that a part of a command's name may become.
func complete(line string) (lines []string) {
	name, _ := strings.CutPrefix(strings.ToLower(line), "help ")
	for _, c := range commandsStarting(name) {
		lines = append(lines, line[:len(line)-min(len(name), len(line))]+c.Name+" ")
	}
	return lines
}
