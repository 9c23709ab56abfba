package protocol

import (
	"fmt"
	"strings"
)

var aclCommands = []command{
	{name: "ACL WHOAMI", summary: "Name the connection's user", alone: whoAmI},
	{name: "ACL CAT", syntax: "[category]", summary: "Return the categories, or the commands of one", alone: aclCategories},
	{name: "ACL USERS", summary: "Name the users", traits: admin, alone: listUsers((*User).name)},
	{name: "ACL LIST", summary: "Return each user's rules", traits: admin, alone: listUsers((*User).describe)},
	{
		name: "ACL DRYRUN", syntax: "username command [argument ...]", summary: "Answer OK if a user may run a command, or else say why not",
		traits: admin, alone: dryRun,
	},
}

func whoAmI(s *session, _ [][]byte) error {
	s.out.BulkString(s.user.name())
	return nil
}

func aclCategories(s *session, args [][]byte) error {
	if len(args) == 0 {
		s.out.Command(s.server.table.categories()...)
		return nil
	}
	var names []string
	for _, c := range s.server.table.inCategory(strings.ToLower(strings.TrimPrefix(string(args[0]), "@"))) {
		names = append(names, c.id())
	}
	if s.out.Command(names...); names == nil {
		return fmt.Errorf("unknown category %s", quote(args[0]))
	}
	return nil
}

// users has nil for the default user, if there is no other.
func (s *session) users() []*User {
	if s.user == nil {
		return []*User{nil}
	}
	return s.access.Users
}

func (s *session) findUser(name []byte) (*User, error) {
	for _, user := range s.users() {
		if user.name() == string(name) {
			return user, nil
		}
	}
	return nil, fmt.Errorf("no such user %s", quote(name))
}

func listUsers(line func(*User) string) func(*session, [][]byte) error {
	return func(s *session, _ [][]byte) error {
		s.out.Array(len(s.users()))
		for _, user := range s.users() {
			s.out.BulkString(line(user))
		}
		return nil
	}
}

func dryRun(s *session, args [][]byte) error {
	user, err := s.findUser(args[0])
	if err != nil {
		return err
	}
	c, rest, err := s.server.table.resolve(args[1:])
	if err != nil {
		return err
	}
	if refusal := user.permit(c, c.keys.appendTo(nil, rest)); refusal != nil {
		_, reason, _ := strings.Cut(refusal.Error(), " ")
		s.out.BulkString(reason)
		return nil
	}
	return s.ok(nil)
}
