// Package completion finishes words for shells. A shell's script only passes the
// line up to the cursor to the program, which knows its own options.
package completion

import (
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Request is the first argument with which a script calls a program. The second is the line.
const Request = "__complete"

//go:embed scripts
var scripts embed.FS

// Shells are those that have a script.
var Shells = []string{"bash", "zsh", "fish"}

// Script returns a shell's, for both ffkv and ffkv-cli.
func Script(shell string) (string, error) {
	if !slices.Contains(Shells, shell) {
		return "", errors.New("the shell is bash, zsh or fish")
	}
	script, err := scripts.ReadFile("scripts/ffkv." + shell)
	return string(script), err
}

// Line is what has been typed.
type Line struct {
	// Before are the whole words after the program's name, and Word the start of the next.
	Before []string
	Word   string
}

// Split takes a line up to the cursor.
func Split(text string) Line {
	words := strings.Fields(text + ".")
	last := len(words) - 1
	return Line{words[min(1, last):last], strings.TrimSuffix(words[last], ".")}
}

// Flags lists the long names of options.
func Flags(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return names
}

// Print prints the choices that start with the word, in any letter case. With none, the shell offers files.
func (l Line) Print(choices []string) {
	for _, choice := range slices.Compact(choices) {
		if strings.HasPrefix(strings.ToLower(choice), strings.ToLower(l.Word)) {
			fmt.Println(choice)
		}
	}
}
