package protocol

import (
	"bytes"
	"slices"
)

var introspectionCommands = []command{
	{name: "COMMAND", summary: "Describe every command", alone: commandInfo},
	{name: "COMMAND COUNT", summary: "Count the commands", alone: commandCount},
	{name: "COMMAND INFO", syntax: "[name ...]", summary: "Return the arity, flags and keys of commands", alone: commandInfo},
	{name: "COMMAND DOCS", syntax: "[name ...]", summary: "Return the summary and syntax of commands", alone: commandDocs},
}

func commandCount(s *session, _ [][]byte) error { return s.count(len(s.server.table.topLevel), nil) }

// named returns a command or nil for each name, and with no names every command.
func (t *commandTable) named(names [][]byte) (commands []*command) {
	if len(names) == 0 {
		return slices.Clone(t.topLevel)
	}
	for _, name := range names {
		first, second, isSubcommand := bytes.Cut(name, []byte("|"))
		c := t.lookUp(first)
		if c != nil && isSubcommand {
			c = c.subcommand(second)
		}
		commands = append(commands, c)
	}
	return commands
}

func commandInfo(s *session, names [][]byte) error {
	s.writeCommandInfos(s.server.table.named(names))
	return nil
}

func (s *session) writeCommandInfos(commands []*command) {
	s.out.Array(len(commands))
	for _, c := range commands {
		if c == nil {
			s.out.Null()
		} else {
			s.writeCommandInfo(c)
		}
	}
}

func (s *session) writeCommandInfo(c *command) {
	// Redis counts the words of the name, and says "at least" with a minus.
	words := len(c.words())
	arity, first, last, step := words+c.minArgs, 0, 0, 0
	if c.maxArgs != c.minArgs || c.subcommands != nil {
		arity = -arity
	}
	if c.keys.end == anyNumber {
		first, last, step = words, -1, c.keys.step
	} else if c.keys.end > 0 {
		first, last, step = words, words+c.keys.end-1, 1
	}
	s.out.Array(10)
	s.out.BulkString(c.id())
	s.out.Int(int64(arity))
	s.writeFlags(namedFlag{"write", c.is(writes)}, namedFlag{"readonly", c.onlyReads()}, namedFlag{"denyoom", c.addsData()},
		namedFlag{"admin", c.is(admin)}, namedFlag{"no_multi", c.is(noTransaction)}, namedFlag{"no_auth", c.is(beforeLogin)})
	for _, n := range []int{first, last, step} {
		s.out.Int(int64(n))
	}
	s.out.Set(len(c.categories()))
	for _, category := range c.categories() {
		s.out.Simple("@" + category)
	}
	s.out.Set(0) // tips
	s.out.Set(0) // key specifications, which the three numbers make needless
	s.writeCommandInfos(c.subcommands)
}

type namedFlag struct {
	name string
	set  bool
}

func (s *session) writeFlags(flags ...namedFlag) {
	flags = slices.DeleteFunc(flags, func(f namedFlag) bool { return !f.set })
	s.out.Set(len(flags))
	for _, f := range flags {
		s.out.Simple(f.name)
	}
}

func commandDocs(s *session, names [][]byte) error {
	s.writeDocs(slices.DeleteFunc(s.server.table.named(names), func(c *command) bool { return c == nil }))
	return nil
}

func (s *session) writeDocs(commands []*command) {
	s.out.Map(len(commands))
	for _, c := range commands {
		s.out.BulkString(c.id())
		s.out.Map(2 + int(oneIf(c.parameters != nil)+oneIf(c.subcommands != nil)))
		s.out.BulkStrings("summary", c.summary, "group", c.family.group)
		if s.writeParameters(c.parameters); c.subcommands != nil {
			s.out.BulkString("subcommands")
			s.writeDocs(c.subcommands)
		}
	}
}

// writeParameters writes one field of a map, if there are any.
func (s *session) writeParameters(parameters []parameter) {
	if parameters == nil {
		return
	}
	s.out.BulkString("arguments")
	s.out.Array(len(parameters))
	for _, p := range parameters {
		s.out.Map(3 + int(oneIf(p.token != "")+oneIf(p.parts != nil)))
		s.out.BulkStrings("name", p.name, "type", string(p.kind))
		if p.token != "" {
			s.out.BulkStrings("token", p.token)
		}
		s.out.BulkString("flags")
		s.writeFlags(namedFlag{"optional", p.optional}, namedFlag{"multiple", p.multiple})
		s.writeParameters(p.parts)
	}
}
