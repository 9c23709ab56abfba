package protocol

import (
	"slices"

	"github.com/ffkv/ffkv/engine"
)

// Help is what a client shows of a command.
type Help struct {
	Name, Syntax, Summary string
	// Writes says that the command may change the data.
	Writes bool
	// NeedsServer says that the command is one step of several, which a
	// process must live through.
	NeedsServer bool
}

// keySpec says which arguments are keys.
type keySpec uint8

const (
	noKeys keySpec = iota
	oneKey         // the first
	allKeys
)

// anyNumber, as maxArgs, sets no bound.
const anyNumber = -1

// command describes one command, for everything that needs to know of it.
type command struct {
	Help
	// The bounds on the number of arguments after the name.
	minArgs, maxArgs int
	keys             keySpec

	// One of the three handlers is set. Whatever a handler has written before it
	// returns an error is taken back.

	// run is called with the keys locked.
	run handler
	// each serves "NAME key item". Consecutive such commands on one key come as
	// one batch, and it writes one reply for each item.
	each itemsHandler
	// alone is called with nothing locked, for work that must not hold a key throughout.
	alone func(s *session, args [][]byte) error
}

type (
	handler      func(s *session, tx *engine.Tx, args [][]byte) error
	itemsHandler func(s *session, tx *engine.Tx, key []byte, items [][]byte) error
)

// asArray makes "NAME key item [item ...]" from the handler of a single item.
func asArray(each itemsHandler) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		s.out.Array(len(args) - 1)
		return each(s, tx, args[0], args[1:])
	}
}

var (
	table  = slices.Concat(bloomCommands, cuckooCommands, keyCommands, serverCommands)
	byName = indexByName(table)
)

func indexByName(commands []command) map[string]*command {
	index := map[string]*command{}
	for i := range commands {
		index[commands[i].Name] = &commands[i]
	}
	return index
}

// lookUp finds a command by its name in any letter case, or returns nil.
func lookUp(name []byte) *command {
	if c := byName[string(name)]; c != nil {
		return c
	}
	var buf word
	return byName[string(buf.upper(name))]
}

func (c *command) accepts(args int) bool {
	return args >= c.minArgs && (c.maxArgs == anyNumber || args <= c.maxArgs)
}

func (c *command) keysOf(args [][]byte) [][]byte {
	switch c.keys {
	case oneKey:
		return args[:1]
	case allKeys:
		return args
	}
	return nil
}

func (c *command) access() engine.Access {
	if c.Writes {
		return engine.Write
	}
	return engine.Read
}

// Commands describes every command, family by family.
func Commands() []Help {
	all := make([]Help, len(table))
	for i := range table {
		all[i] = table[i].Help
	}
	return all
}

// Describe finds a command by its name in any letter case. An unknown one has no help.
func Describe(name string) Help {
	if c := lookUp([]byte(name)); c != nil {
		return c.Help
	}
	return Help{}
}
