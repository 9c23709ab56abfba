package protocol

import "errors"

// redisVersion is the Redis whose replies ffkv follows. Clients choose their
// features by it.
const redisVersion = "8.8.0"

var connectionCommands = []command{
	{name: "PING", syntax: "[message]", summary: "Answer PONG, or the message", traits: instant, alone: ping},
	{name: "ECHO", syntax: "message", summary: "Answer with the message", traits: instant, alone: ping},
	{name: "HELLO", syntax: "[protover [AUTH username password] [SETNAME name]]", summary: "Choose RESP2 or RESP3, and log in", traits: beforeLogin, alone: hello},
	{name: "AUTH", syntax: "[username] password", summary: "Log in, as the user named default if none is given", traits: beforeLogin, alone: auth},
	{name: "SELECT", syntax: "index", summary: "Choose a database, from 0 to 15", traits: needsServer | selects | instant, alone: selectDatabase},
	{name: "RESET", summary: "Make the connection as it was when it opened", traits: immediate | beforeLogin, alone: reset},
	{name: "QUIT", summary: "Close the connection", traits: immediate | beforeLogin, alone: quit},
	{name: "CLUSTER", syntax: "subcommand [argument ...]", summary: "Answer that this is no cluster", alone: noCluster},
	{name: "READONLY", summary: "Answer that this is no cluster", alone: noCluster},
	{name: "READWRITE", summary: "Answer that this is no cluster", alone: noCluster},
}

func ping(s *session, args [][]byte) error {
	if len(args) == 0 {
		s.out.Simple("PONG")
	} else {
		s.out.Bulk(args[0])
	}
	return nil
}

func quit(s *session, _ [][]byte) error {
	s.quit = true
	return s.ok(nil)
}

func reset(s *session, _ [][]byte) error {
	s.endTransaction()
	s.tracking.stop()
	s.db.EndTransfers()
	s.logOut()
	s.name, s.out.RESP3 = "", false
	s.out.Simple("RESET")
	return s.db.Select(0)
}

func selectDatabase(s *session, args [][]byte) error {
	a := arguments{rest: args}
	db := a.integer("index")
	if a.err != nil {
		return a.err
	}
	return s.ok(s.db.Select(int(db)))
}

// noCluster has Redis's words, which rueidis and redis-cli look for.
func noCluster(*session, [][]byte) error {
	return codedError("ERR This instance has cluster support disabled")
}

func hello(s *session, args [][]byte) error {
	a, name, version := arguments{rest: args}, s.name, 2+oneIf(s.out.RESP3)
	if a.more() {
		if version = a.integer("protocol version"); version != 2 && version != 3 {
			a.fail(codedError("NOPROTO unsupported protocol version"))
		}
	}
	var login [][]byte
	for a.more() {
		if a.choice("AUTH", "SETNAME") == 0 {
			login = [][]byte{a.next("username"), a.next("password")}
		} else {
			name = a.label("name")
		}
	}
	if version == 2 && s.tracking.on {
		a.fail(errors.New("tracking needs RESP3: turn it off first"))
	}
	if login != nil && a.err == nil {
		a.fail(s.logIn(login[0], login[1]))
	}
	if s.user == guest {
		a.fail(errHelloFirst)
	}
	if a.err != nil {
		return a.err
	}
	s.name, s.out.RESP3 = name, version == 3

	out := &s.out
	out.Map(7)
	// redis-py refuses client-side caching on a server of any other name.
	out.BulkStrings("server", "redis", "version", redisVersion, "proto")
	out.Int(version)
	out.BulkString("id")
	out.Int(s.id)
	out.BulkStrings("mode", "standalone", "role", "master", "modules")
	out.Array(0)
	return nil
}
