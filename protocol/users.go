package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ffkv/ffkv/protocol/password"
)

// defaultUser is whom AUTH with only a password logs in, and everyone on a server with no users.
const defaultUser = "default"

// UserRules say who a user is, and what it may do.
type UserRules struct {
	Name string
	// Passwords has more than one while clients move to a new one.
	Passwords []password.Hash
	// Keys are patterns, as for KEYS. They hold in every database.
	Keys []string
	// Allow and Deny name categories, such as @bloom, and commands, such as cf.add or
	// client|list. Deny wins. Commands for no data and no administration need no Allow.
	Allow, Deny []string
}

// User is rules that have been checked. It never changes.
type User struct {
	rules    UserRules
	commands []bool // by index
	patterns [][]byte
	allKeys  bool
}

// NewUser fails for any rule that would not do what it seems to.
func NewUser(rules UserRules) (*User, error) {
	if rules.Name == "" || !isPlain(rules.Name) {
		return nil, errors.New("a user's name is printable ASCII, with no spaces")
	}
	if len(rules.Passwords) == 0 {
		return nil, errors.New("a user needs a password")
	}
	u := &User{rules: rules, commands: make([]bool, len(table.all))}
	for _, pattern := range rules.Keys {
		if strings.HasPrefix(pattern, "~") || strings.HasPrefix(pattern, "%R") || strings.HasPrefix(pattern, "%W") || pattern == "allkeys" {
			return nil, fmt.Errorf("%q is Redis's notation: give a bare pattern, such as seen:* or *", pattern)
		}
		u.patterns, u.allKeys = append(u.patterns, []byte(pattern)), u.allKeys || pattern == "*"
	}
	for _, c := range table.all {
		u.commands[c.index] = !c.family.hasData && !c.is(admin)
	}
	return u, errors.Join(u.apply(rules.Allow, true), u.apply(rules.Deny, false))
}

func (u *User) apply(rules []string, allow bool) error {
	for _, rule := range rules {
		commands := table.covered(rule)
		if commands == nil {
			return fmt.Errorf("%q is neither a command nor one of the categories @%s", rule, strings.Join(table.categories(), " @"))
		}
		if !allow && rule[0] != '@' && commands[0].is(beforeLogin) {
			return fmt.Errorf("%q cannot be denied, since it needs no login", rule)
		}
		// Otherwise @write would give FLUSHALL.
		givesAdmin := rule[0] != '@' || strings.EqualFold(rule, "@admin") || strings.EqualFold(rule, "@all")
		for _, c := range commands {
			if !allow || givesAdmin || !c.is(admin) {
				u.commands[c.index] = allow
			}
		}
	}
	return nil
}

// covered returns the commands that a rule names, or nil.
func (t *commandTable) covered(rule string) []*command {
	if category, ok := strings.CutPrefix(strings.ToLower(rule), "@"); ok {
		return t.inCategory(category)
	}
	if c := t.named([][]byte{[]byte(strings.ReplaceAll(rule, " ", "|"))})[0]; c != nil {
		return append([]*command{c}, c.subcommands...)
	}
	return nil
}

func (t *commandTable) inCategory(name string) (commands []*command) {
	for _, c := range t.all {
		if c.runs() && (name == "all" || slices.Contains(c.categories(), name)) {
			commands = append(commands, c)
		}
	}
	return commands
}

func (t *commandTable) categories() []string {
	var all []string
	for _, c := range t.all {
		all = append(all, c.categories()...)
	}
	return append(slices.Compact(slices.Sorted(slices.Values(all))), "all")
}

// guest is who a connection is until it has logged in.
var guest = new(User)

var errNoLogin = codedError("NOAUTH Authentication required.")

// The methods below take nil for the user of a server that has none, who may do everything.

// permit says why the user may not run a command on some keys.
func (u *User) permit(c *command, keys [][]byte) error {
	switch {
	case u == nil || c.is(beforeLogin):
		return nil
	case u == guest:
		return errNoLogin
	case !u.commands[c.index]:
		return u.refusal("run the '" + c.id() + "' command")
	case u.allKeys:
		return nil
	case c.is(anyKey):
		return u.refusal("access every key, as '" + c.id() + "' does")
	}
	for _, key := range keys {
		if !u.sees(key) {
			return u.refusal("access the " + quote(key) + " key")
		}
	}
	return nil
}

func (u *User) refusal(what string) error {
	return codedError("NOPERM User " + u.rules.Name + " has no permissions to " + what)
}

func (u *User) sees(key []byte) bool {
	return u == nil || u.allKeys || slices.ContainsFunc(u.patterns, func(pattern []byte) bool { return matches(pattern, key) })
}

func (u *User) name() string {
	if u == nil {
		return defaultUser
	}
	return u.rules.Name
}

// describe is a line of ACL LIST. It has no hashes, which could be cracked elsewhere.
func (u *User) describe() string {
	if u == nil {
		return "user default on nopass ~* +@all"
	}
	words := []string{"user", u.rules.Name, "on"}
	for _, pattern := range u.rules.Keys {
		words = append(words, "~"+pattern)
	}
	for i, rule := range slices.Concat(u.rules.Allow, u.rules.Deny) {
		words = append(words, map[bool]string{true: "+", false: "-"}[i < len(u.rules.Allow)]+commandID(rule))
	}
	return strings.Join(words, " ")
}
