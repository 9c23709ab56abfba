package protocol

import (
	"fmt"
	"strings"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/resp"
)

// command describes one command, for everything that needs to know of it.
type command struct {
	// The name of a subcommand has two words. The syntax, see [parameter], also
	// gives the number of arguments and says which are keys.
	name, syntax, summary string
	traits                trait
	// source is the word of the request that names a key whose size the command may add, or 0.
	source int

	// One of the three handlers is set, or both run and each. Whatever a handler
	// has written before it returns an error is taken back.

	// run is called with the keys locked.
	run handler
	// each serves "NAME key item". Consecutive such commands on one key come as
	// one batch, and it writes one reply for each item.
	each itemsHandler
	// alone is called with nothing locked, except in a transaction. It is for
	// work that has no keys, or must not hold them throughout.
	alone func(s *session, args [][]byte) error

	// The table fills in the rest.
	index            int // in its list of all
	family           *family
	parameters       []parameter
	minArgs, maxArgs int
	keys             keyRange
	subcommands      []*command
	// private commands have an argument that no error may repeat.
	private bool
}

type (
	handler      func(s *session, tx *engine.Tx, args [][]byte) error
	itemsHandler func(s *session, tx *engine.Tx, key []byte, items [][]byte) error
)

type trait uint16

const (
	writes trait = 1 << iota
	// addsNothing commands write, but go on when memory or the disk is full.
	addsNothing
	// everyKey commands work on keys that they do not name.
	everyKey
	// imports commands load a chunk of a dump.
	imports
	// selects commands change the database, in which a read may then have to delete a key that has expired.
	selects
	admin
	// anyKey commands show, change or remove keys that they do not name, so their user needs them all.
	anyKey
	// beforeLogin commands are for everyone.
	beforeLogin
	// lengthy commands take as long as their value is large.
	lengthy
	// instant commands take next to no time, although they run alone. EXEC is judged by what has been queued.
	instant
	// immediate commands run at once, also between MULTI and EXEC.
	immediate
	noTransaction
	// needsServer commands make no sense in a process that runs one command.
	needsServer
	// repliesWithText commands answer with lines that are meant for people.
	repliesWithText

	removes = writes | addsNothing
)

// family is the commands of one section of the manual.
type family struct {
	title string
	// group and category are what COMMAND calls it.
	group, category string
	// hasData is for those whose commands read or write keys, and inMemory for those whose values hybrid storage keeps there.
	hasData, inMemory bool
	commands          [][]command
}

// commandTable finds commands by name.
type commandTable struct {
	families []family
	all      []*command
	topLevel []*command
	byName   map[string]*command // in upper and in lower case
}

var table = newTable([]family{
	{"Bloom filters", "bf", "bloom", true, true, [][]command{bloomCommands}},
	{"Cuckoo filters", "cf", "cuckoo", true, true, [][]command{cuckooCommands}},
	{"Keys", "generic", "keyspace", true, false, [][]command{keyCommands, expiryCommands}},
	{"Strings", "string", "string", true, false, [][]command{stringCommands, counterCommands}},
	{"Hashes", "hash", "hash", true, false, [][]command{hashCommands}},
	{"Sets", "set", "set", true, false, [][]command{setCommands}},
	{"Transactions", "transactions", "transaction", false, false, [][]command{transactionCommands}},
	{"Connections", "connection", "connection", false, false, [][]command{connectionCommands, clientCommands, trackingCommands}},
	{"Backups and migrations", "server", "server", true, false, [][]command{transferCommands}},
	{"Server", "server", "server", false, false, [][]command{serverCommands, infoCommands, introspectionCommands, slowlogCommands, aclCommands}},
})

func newTable(families []family) *commandTable {
	t := &commandTable{families: families, byName: map[string]*command{}}
	for i := range families {
		for c := range families[i].all {
			c.family, c.parameters = &families[i], parseSyntax(c.syntax)
			c.minArgs, c.maxArgs = bounds(c.parameters)
			c.keys, c.private = keysIn(c.parameters), hasPrivate(c.parameters)
			t.add(c)
		}
	}
	return t
}

func (f *family) all(yield func(*command) bool) {
	for _, commands := range f.commands {
		for i := range commands {
			if !yield(&commands[i]) {
				return
			}
		}
	}
}

func (t *commandTable) add(c *command) {
	c.index, t.all = len(t.all), append(t.all, c)
	first, _, isSubcommand := strings.Cut(c.name, " ")
	if !isSubcommand {
		t.topLevel, t.byName[c.name], t.byName[strings.ToLower(c.name)] = append(t.topLevel, c), c, c
		return
	}
	if t.byName[first] == nil {
		t.add(&command{name: first, summary: "Run a " + first + " subcommand", family: c.family, minArgs: 1})
	}
	t.byName[first].subcommands = append(t.byName[first].subcommands, c)
}

// lookUp finds a command by its name in any letter case, or returns nil.
func (t *commandTable) lookUp(name []byte) *command {
	if c := t.byName[string(name)]; c != nil {
		return c
	}
	var buf word
	return t.byName[string(buf.upper(name))]
}

func (c *command) subcommand(name []byte) *command {
	for _, sub := range c.subcommands {
		if strings.EqualFold(sub.name[len(c.name)+1:], string(name)) {
			return sub
		}
	}
	return nil
}

// resolve finds the command of a request, and checks the number of its arguments.
func (t *commandTable) resolve(request resp.Command) (c *command, args [][]byte, err error) {
	return resolveAs(t.lookUp(request[0]), request)
}

// resolveAs is resolve, given what the request's first word names.
func resolveAs(named *command, request resp.Command) (c *command, args [][]byte, err error) {
	if c, args = named, request[1:]; c == nil {
		return nil, nil, fmt.Errorf("unknown command %s", quoteName(request[0]))
	}
	if c.subcommands != nil && len(args) > 0 {
		if c = c.subcommand(args[0]); c == nil {
			return nil, nil, fmt.Errorf("unknown subcommand %s", quoteName(args[0]))
		}
		args = args[1:]
	}
	if len(args) < c.minArgs || len(args) > c.maxArgs {
		return c, args, c.arityError()
	}
	return c, args, nil
}

func (c *command) arityError() error {
	return fmt.Errorf("wrong number of arguments for '%s' command", c.id())
}

// id is how replies name the command.
func (c *command) id() string { return commandID(c.name) }

func commandID(name string) string { return strings.ToLower(strings.ReplaceAll(name, " ", "|")) }

// words are those of the name.
func (c *command) words() []string { return strings.Fields(c.name) }

// runs is false for a command that only has subcommands.
func (c *command) runs() bool { return c.run != nil || c.each != nil || c.alone != nil }

// categories are what COMMAND and users' rules know the command by.
func (c *command) categories() (names []string) {
	if c.is(writes) {
		names = append(names, "write")
	} else if c.onlyReads() {
		names = append(names, "read")
	}
	if c.is(admin) {
		names = append(names, "admin")
	}
	return append(names, c.family.category)
}

func (c *command) is(t trait) bool { return c.traits&t != 0 }

func (c *command) onlyReads() bool { return c.family.hasData && !c.is(writes) }

func (c *command) addsData() bool { return c.is(writes) && !c.is(addsNothing) }

// access is what the command needs of the keys, while it holds them throughout.
func (c *command) access() engine.Access {
	switch {
	case c.is(imports):
		return engine.Import
	case c.is(writes):
		return engine.Write
	case c.alone != nil && c.keys.end > 0, c.is(selects):
		return engine.Freeze
	}
	return engine.Read
}

// asArray makes "NAME key item [item ...]" from the handler of a single item.
func asArray(each itemsHandler) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		s.out.Array(len(args) - 1)
		return each(s, tx, args[0], args[1:])
	}
}
