package protocol

import "strings"

// Help is what a client shows of a command.
type Help struct {
	// Usage is the name and the syntax.
	Name, Usage, Summary string
	// Writes says that the command may change the data.
	Writes bool
	// NeedsServer says that the command makes no sense in a process that runs only it.
	NeedsServer bool
	// RepliesWithText says that the reply is lines that are meant for people.
	RepliesWithText bool
}

func (c *command) help() Help {
	return Help{
		c.name, strings.TrimSpace(c.name + " " + c.syntax), c.summary, c.is(writes), c.is(needsServer), c.is(repliesWithText),
	}
}

// Commands describes every command, family by family.
func Commands() (all []Help) {
	for _, f := range table.families {
		for c := range f.all {
			all = append(all, c.help())
		}
	}
	return all
}

// Describe finds the command of a request. An unknown one has no help.
func Describe(request []string) Help {
	words := make([][]byte, len(request))
	for i, word := range request {
		words[i] = []byte(word)
	}
	if c, _, _ := table.resolve(words); c != nil {
		return c.help()
	}
	return Help{}
}
