package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var clientCommands = []command{
	{name: "CLIENT ID", summary: "Return the connection's number", alone: clientID},
	{name: "CLIENT SETNAME", syntax: "name", summary: "Name the connection", alone: clientSetName},
	{name: "CLIENT GETNAME", summary: "Return the connection's name", alone: clientGetName},
	{name: "CLIENT SETINFO", syntax: "<LIB-NAME name | LIB-VER version>", summary: "Say which library the client uses", alone: clientSetInfo},
	{name: "CLIENT INFO", summary: "Describe the connection", traits: repliesWithText, alone: clientInfo},
	{name: "CLIENT LIST", syntax: "[TYPE type | ID id [id ...]]", summary: "Describe connections", traits: admin | repliesWithText, alone: clientList},
	{
		name: "CLIENT KILL", syntax: "<ip:port | <ID id | TYPE type | USER username | ADDR ip:port | LADDR ip:port | SKIPME yes/no | MAXAGE seconds> ...>",
		summary: "Close connections", traits: admin, alone: clientKill,
	},
}

// label reads a name, which must not be able to forge a field of CLIENT LIST.
func (a *arguments) label(what string) string {
	const longest = 4 << 10
	word := a.next(what)
	if len(word) > longest {
		a.fail(fmt.Errorf("a client's %s is limited to %d bytes", what, longest))
		return ""
	}
	text := string(word)
	if !isPlain(text) {
		a.fail(fmt.Errorf("a client's %s cannot contain spaces, newlines or special characters", what))
	}
	return text
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' })
}

func clientID(s *session, _ [][]byte) error {
	s.out.Int(s.id)
	return nil
}

func clientSetName(s *session, args [][]byte) error {
	a := arguments{rest: args}
	if name := a.label("name"); a.err == nil {
		s.name = name
	}
	return s.ok(a.err)
}

func clientGetName(s *session, _ [][]byte) error {
	s.optional([]byte(s.name), s.name != "")
	return nil
}

func clientSetInfo(s *session, args [][]byte) error {
	a := arguments{rest: args}
	field := [...]*string{&s.libraryName, &s.libraryVersion}[a.choice("LIB-NAME", "LIB-VER")]
	if text := a.label("library"); a.end() == nil {
		*field = text
	}
	return s.ok(a.err)
}

func clientInfo(s *session, _ [][]byte) error {
	s.publish()
	s.out.Text(s.describe())
	return nil
}

// keepType reads a type of client. Every connection is a normal one.
func keepType(a *arguments, sessions []*session) []*session {
	if a.choice("NORMAL", "MASTER", "REPLICA", "SLAVE", "PUBSUB") != 0 {
		return nil
	}
	return sessions
}

func keep(sessions []*session, test func(*session) bool) []*session {
	return slices.DeleteFunc(sessions, func(s *session) bool { return !test(s) })
}

func clientList(s *session, args [][]byte) error {
	a, listed := arguments{rest: args}, s.server.sessions()
	switch {
	case !a.more():
	case a.choice("TYPE", "ID") == 0:
		listed = keepType(&a, listed)
	default:
		ids := map[int64]bool{}
		for more := true; more; more = a.more() {
			ids[a.integer("id")] = true
		}
		listed = keep(listed, func(other *session) bool { return ids[other.id] })
	}
	s.publish()
	var text strings.Builder
	for _, other := range listed {
		text.WriteString(other.describe())
	}
	s.out.Text(text.String())
	return a.end()
}

func clientKill(s *session, args [][]byte) error {
	s.publish()
	a, chosen, skipMe := arguments{rest: args}, s.server.sessions(), len(args) > 1
	if len(args) == 1 {
		a.rest = [][]byte{[]byte("ADDR"), args[0]}
	}
	for a.more() {
		switch string(a.option()) {
		case "ID":
			id := a.atLeast(1, "id")
			chosen = keep(chosen, func(other *session) bool { return other.id == id })
		case "TYPE":
			chosen = keepType(&a, chosen)
		case "USER":
			user, err := s.findUser(a.next("username"))
			a.fail(err)
			chosen = keep(chosen, func(other *session) bool { return other.state().user.name() == user.name() })
		case "ADDR":
			address := string(a.next("address"))
			chosen = keep(chosen, func(other *session) bool { return other.address == address })
		case "LADDR":
			address := string(a.next("address"))
			chosen = keep(chosen, func(other *session) bool { return other.localAddress == address })
		case "SKIPME":
			skipMe = a.choice("YES", "NO") == 0
		case "MAXAGE":
			age := a.atLeast(1, "age")
			chosen = keep(chosen, func(other *session) bool { return secondsSince(other.opened) >= age })
		default:
			a.unknown()
		}
	}
	if a.err != nil {
		return a.err
	}
	chosen = keep(chosen, func(other *session) bool { return other != s || !skipMe })
	for _, other := range chosen {
		if other == s {
			s.quit = true // It gets its reply first.
		} else {
			other.kill()
		}
	}
	switch {
	case len(args) > 1:
		return s.count(len(chosen), nil)
	case len(chosen) == 0:
		return errors.New("no such client")
	}
	return s.ok(nil)
}
