package protocol

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/password"
)

var testHash = password.New("secret", 1000)

// testUser takes lists with spaces between their parts.
func testUser(t *testing.T, name, keys, allow, deny string) *User {
	t.Helper()
	u, err := NewUser(UserRules{name, []password.Hash{testHash}, strings.Fields(keys), strings.Fields(allow), strings.Fields(deny)})
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// setUsers adds root, who may do everything.
func setUsers(t *testing.T, server *Server, users ...*User) {
	t.Helper()
	if _, err := server.SetAccess(Access{Users: append(users, testUser(t, "root", "*", "@all", ""))}); err != nil {
		t.Fatal(err)
	}
}

func loggedIn(t *testing.T, server *Server, name string) *session {
	t.Helper()
	s := newSession(server)
	requireReplies(t, s, "AUTH "+name+" secret", "+OK")
	return s
}

// requireReplies takes pairs of commands, with commas between them, and how their replies start.
func requireReplies(t *testing.T, s *session, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := s.say(strings.Split(pair[0], ", ")...); !strings.HasPrefix(got, pair[1]) {
			t.Errorf("%s: got %q, want %q", pair[0], got, pair[1])
		}
	}
}

// sample is the words that some parameters need, with two of whatever repeats.
func sample(parameters []parameter) (words []string) {
	for _, p := range parameters {
		for range (1 - oneIf(p.optional)) << oneIf(p.multiple) {
			if p.token != "" {
				words = append(words, p.token)
			}
			switch p.kind {
			case keyParameter:
				words = append(words, "mine")
			case valueParameter:
				words = append(words, "1")
			case blockParameter:
				words = append(words, sample(p.parts)...)
			case choiceParameter:
				words = append(words, sample(p.parts[:1])...)
			}
		}
	}
	return words
}

func hasKey(parameters []parameter) bool {
	return slices.ContainsFunc(parameters, func(p parameter) bool { return p.kind == keyParameter || hasKey(p.parts) })
}

// A command that is not in one of these lists gets the strictest checks, so a new one cannot slip past.
var (
	forGuests   = []string{"AUTH", "HELLO", "QUIT", "RESET"}
	forAllUsers = []string{
		"PING", "ECHO", "SELECT", "CLUSTER", "READONLY", "READWRITE", "MULTI", "EXEC", "DISCARD", "WATCH", "UNWATCH",
		"CLIENT ID", "CLIENT SETNAME", "CLIENT GETNAME", "CLIENT SETINFO", "CLIENT INFO", "CLIENT TRACKING", "CLIENT CACHING",
		"LASTSAVE", "TIME", "INFO", "COMMAND", "COMMAND COUNT", "COMMAND INFO", "COMMAND DOCS", "ACL WHOAMI", "ACL CAT",
	}
	showNoForbiddenKey = append([]string{
		"SCAN", "KEYS", "DBSIZE", "CLIENT LIST", "CLIENT KILL", "FFKV.CHECKPOINT", "SAVE", "BGSAVE", "SHUTDOWN", "CONFIG GET",
		"SLOWLOG LEN", "SLOWLOG RESET", "ACL USERS", "ACL LIST", "ACL DRYRUN",
	}, forAllUsers...)
)

func TestEveryCommandIsRefusedWithoutALoginItsCategoryOrItsKey(t *testing.T) {
	server, walked := newTestServer(t, engine.Options{}), 0
	for _, c := range table.all {
		if !c.runs() || slices.Contains(forGuests, c.name) {
			continue
		}
		walked++
		words := append(c.words(), sample(c.parameters)...)
		line := strings.Join(words, " ")
		own, others := "", ""
		for _, category := range table.categories() {
			switch {
			case c.is(admin) && category == "admin", !c.is(admin) && slices.Contains(c.categories(), category):
				own += " @" + category
			case category != "all":
				others += " @" + category
			}
		}
		setUsers(t, server, testUser(t, "fit", "mine", own, ""), testUser(t, "others", "*", others, ""),
			testUser(t, "denied", "*", "@all", strings.Fields(own)[0]), testUser(t, "denied-by-name", "*", "@all", c.id()))
		refused := func(name, line string) {
			t.Helper()
			requireReplies(t, loggedIn(t, server, name), line, "-NOPERM")
			if !c.is(immediate) {
				requireReplies(t, loggedIn(t, server, "root"), "ACL DRYRUN "+name+" "+line, "$")
			}
			if s := loggedIn(t, server, name); s.say("MULTI") == "+OK" {
				requireReplies(t, s, line, "-NOPERM", "EXEC", map[bool]string{false: "-EXECABORT", true: "-NOPERM"}[c.name == "EXEC"])
			}
		}

		requireReplies(t, newSession(server), line, "-NOAUTH")
		requireReplies(t, loggedIn(t, server, "root"), "RESET, "+line, "+RESET -NOAUTH")
		refused("denied", line)
		refused("denied-by-name", line)
		if !slices.Contains(forAllUsers, c.name) {
			refused("others", line)
		}
		for i, word := range words {
			if word == "mine" {
				refused("fit", strings.Join(slices.Replace(slices.Clone(words), i, i+1, "theirs"), " "))
			}
		}
		allowed := "fit"
		if !slices.Contains(words, "mine") && (hasKey(c.parameters) || !slices.Contains(showNoForbiddenKey, c.name)) {
			refused("fit", line)
			allowed = "root"
		}
		if server.engine.Len() > 0 {
			t.Fatalf("%s has stored a key, though it was refused", line)
		}
		if got := loggedIn(t, server, allowed).say(line); strings.Contains(got, "-NOPERM") || strings.Contains(got, "-NOAUTH") {
			t.Errorf("%s: %s got %q", line, allowed, got)
		}
		requireReplies(t, loggedIn(t, server, "root"), "FLUSHALL", "+OK")
	}
	if walked != len(Commands())-len(forGuests) {
		t.Errorf("it walked %d commands", walked)
	}
}

func TestAdministrationNeedsItsCategoryOrItsName(t *testing.T) {
	server := newTestServer(t, engine.Options{})
	setUsers(t, server, testUser(t, "app", "*", "@read @write @keyspace @server @connection", ""), testUser(t, "backup", "*", "FFKV.EXPORT", ""),
		testUser(t, "blind", "*", "@all", "@read"))
	requireReplies(t, loggedIn(t, server, "blind"), "FFKV.EXPORT START", "-NOPERM")
	for _, line := range []string{"FLUSHALL", "FLUSHDB", "SHUTDOWN", "FFKV.EXPORT START", "FFKV.IMPORT START", "CLIENT KILL ID 1", "SLOWLOG GET", "CONFIG GET *"} {
		requireReplies(t, loggedIn(t, server, "app"), line, "-NOPERM")
	}
	requireReplies(t, loggedIn(t, server, "backup"), "FFKV.EXPORT START", ":0", "FFKV.EXPORT NEXT", "$", "FFKV.IMPORT START", "-NOPERM", "GET k", "-NOPERM")
}

func TestOnlyAUsersOwnKeysShow(t *testing.T) {
	server := newTestServer(t, engine.Options{})
	setUsers(t, server, testUser(t, "app", "a:* b", "@read", ""), testUser(t, "filters", "*", "@bloom", ""))
	root, app := loggedIn(t, server, "root"), loggedIn(t, server, "app")
	requireReplies(t, root, "MSET bb 1 a 1 A:1 1 a:1 1", "+OK", "BF.ADD hidden x", ":1")
	requireReplies(t, app,
		"KEYS *", "*1 $3 a:1", "SCAN 0 COUNT 100", "*2 $1 0 *1 $3 a:1", "MULTI, KEYS *, EXEC", "+OK +QUEUED *1 *1 $3 a:1", "INFO keyspace", "$44 # Keyspace db0",
		"BF.EXISTS b x, BF.EXISTS hidden x, BF.EXISTS hidden y", ":0 -NOPERM User app has no permissions to access the 'hidden' key -NOPERM",
		"BF.SCANDUMP b "+strings.Fields(root.say("BF.SCANDUMP hidden 0"))[1][1:], "-ERR iterator names no open dump")
	if got := loggedIn(t, server, "filters").say("INFO"); strings.Contains(got, "db0:") {
		t.Errorf("got %q", got)
	}
}

func TestNewRulesApplyToAnOpenConnection(t *testing.T) {
	server := newTestServer(t, engine.Options{})
	anonymous := newSession(server)
	setUsers(t, server, testUser(t, "app", "a b", "@string", ""), testUser(t, "gone", "*", "@all", ""), testUser(t, "leaked", "*", "@all", ""))
	root, tracking, queuing := loggedIn(t, server, "root"), loggedIn(t, server, "app"), loggedIn(t, server, "app")
	gone, leaked := loggedIn(t, server, "gone"), loggedIn(t, server, "leaked")
	requireReplies(t, tracking, "HELLO 3", "%7", "CLIENT TRACKING ON, GET a, GET b", "+OK _ _")
	requireReplies(t, queuing, "MULTI, SET a 1, SET b 1", "+OK +QUEUED +QUEUED")

	changed := testUser(t, "leaked", "*", "@all", "")
	changed.rules.Passwords = []password.Hash{password.New("another", 1000)}
	setUsers(t, server, testUser(t, "app", "a", "@string", ""), changed)
	requireReplies(t, queuing, "EXEC", "-EXECABORT Transaction discarded because of: NOPERM", "GET a", "$-1", "GET b", "-NOPERM")
	requireReplies(t, root, "SET a 1, SET b 1", "+OK +OK")
	requireReplies(t, tracking, "PING", ">2 $10 invalidate *1 $1 a >2 $10 invalidate _ +PONG")
	for i, s := range []*session{anonymous, gone, leaked} {
		if got := s.say("GET a"); got != "" || !s.ended() {
			t.Errorf("connection %d got %q", i, got)
		}
	}
	if _, err := server.SetAccess(Access{}); err == nil {
		t.Error("the last user could be removed")
	}
	requireReplies(t, newSession(server), "GET a", "-NOAUTH")
}

func TestLogins(t *testing.T) {
	server := newTestServer(t, engine.Options{})
	requireReplies(t, newSession(server), "ACL WHOAMI", "$7 default", "ACL LIST", "*1 $31 user default on nopass ~* +@all", "ACL DRYRUN default FLUSHALL", "+OK")
	setUsers(t, server, testUser(t, "default", "d:*", "@read CF.ADD", "@connection @hash"))
	requireReplies(t, newSession(server),
		"HELLO 3", "-NOAUTH", "NOSUCH, GET", "-NOAUTH Authentication required. -NOAUTH", "AUTH", "-ERR wrong number",
		"AUTH nobody secret", "-WRONGPASS", "HELLO 3 AUTH root wrong SETNAME n", "-WRONGPASS", "HELLO 3 AUTH root secret NOSUCH", "-ERR", "GET d:1", "-NOAUTH",
		"AUTH secret, ACL WHOAMI, GET d:1", "+OK $7 default $-1", "AUTH root wrong", "-WRONGPASS", "ACL WHOAMI", "$7 default",
		"MULTI, AUTH root secret, HELLO 2 AUTH root secret, ACL WHOAMI, EXEC",
		"+OK +QUEUED +QUEUED +QUEUED *3 -ERR a transaction cannot log in -ERR a transaction cannot log in $7 default",
		"HELLO 3 AUTH root secret", "%7", "ACL USERS", "*2 $7 default $4 root",
		"ACL LIST", "*2 $55 user default on ~d:* +@read +cf.add -@connection -@hash $21 user root on ~* +@all",
		"ACL DRYRUN default CF.ADD d:1 x", "+OK", "ACL DRYRUN default HGET d:1 x", "$57 User default has no permissions to run the 'hget' command",
		"ACL DRYRUN nobody PING", "-ERR no such user", "ACL DRYRUN root GET", "-ERR wrong number",
		"ACL CAT", "*13 $5 admin $5 bloom", "ACL CAT Transaction", "*5 $5 multi", "ACL CAT list", "-ERR unknown category")
}

func TestRulesThatWouldMisleadAreRefused(t *testing.T) {
	for cause, change := range map[string]func(*UserRules){
		"no spaces":        func(r *UserRules) { r.Name = "a b" },
		"needs a password": func(r *UserRules) { r.Passwords = nil },
		"bare pattern":     func(r *UserRules) { r.Keys = []string{"~seen:*"} },
		`"@dangerous"`:     func(r *UserRules) { r.Deny = []string{"@dangerous"} },
		`"-flushall"`:      func(r *UserRules) { r.Deny = []string{"-flushall"} },
		`"client|kil"`:     func(r *UserRules) { r.Deny = []string{"client|kil"} },
		"cannot be denied": func(r *UserRules) { r.Deny = []string{"hello"} },
		`"" is neither`:    func(r *UserRules) { r.Allow = []string{""} },
	} {
		rules := UserRules{Name: "app", Passwords: []password.Hash{testHash}}
		change(&rules)
		if _, err := NewUser(rules); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}

// Each request has the secret in one place after the other, also in one too many.
func TestNoErrorRepeatsAnItemAValueOrAPassword(t *testing.T) {
	s, secret := newTestSession(t, engine.Options{}), "hunter2"
	lines := []string{"HELLO 3 default " + secret, "HELLO 3 AUTH default two " + secret, "BF.INSERT k " + secret + " b", "CF.INSERT k NOCREATE a " + secret, "AUTH\tapp\t" + secret}
	for _, c := range table.all {
		if words := append(c.words(), sample(c.parameters)...); c.private {
			for i := len(c.words()); i <= len(words); i++ {
				lines = append(lines, strings.Join(slices.Concat(words[:i], []string{secret}, words[min(i+1, len(words)):]), " "))
			}
		}
	}
	for _, name := range []string{"SET", "SETEX", "MSET", "HSET", "SADD", "INCRBY", "BF.MADD", "CF.LOADCHUNK", "AUTH"} {
		if !table.byName[name].private {
			t.Errorf("%s is not private", name)
		}
	}
	for _, line := range lines {
		for _, got := range []string{s.say("FLUSHALL", line), s.say("FLUSHALL", "MULTI", line, "EXEC")} {
			if _, problem, _ := strings.Cut(got, " -"); strings.Contains(problem, secret) {
				t.Errorf("%s: got %q", line, got)
			}
		}
	}
}

func TestWrongPasswordAndWrongUserTakeAsLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newTestServer(t, engine.Options{})
		setUsers(t, server)
		for line, want := range map[string]time.Duration{"AUTH root secret": 0, "AUTH root wrong": time.Second / 4, "AUTH nobody secret": time.Second / 4} {
			started := time.Now()
			if newSession(server).say(line); time.Since(started) != want {
				t.Errorf("%s took %v", line, time.Since(started))
			}
		}
	})
}
