package protocol

// redisVersion is the Redis whose replies ffkv follows. Clients choose their
// features by it.
const redisVersion = "8.8.0"

var serverCommands = []command{
	{
		Help:    Help{Name: "PING", Syntax: "[message]", Summary: "Answer PONG, or the message"},
		maxArgs: 1, alone: ping,
	},
	{
		Help:    Help{Name: "ECHO", Syntax: "message", Summary: "Answer with the message"},
		minArgs: 1, maxArgs: 1, alone: ping,
	},
	{
		Help:    Help{Name: "HELLO", Syntax: "[2 | 3 [AUTH user password] [SETNAME name]]", Summary: "Choose the protocol version"},
		maxArgs: anyNumber, alone: hello,
	},
	{
		Help:    Help{Name: "QUIT", Summary: "Close the connection"},
		maxArgs: anyNumber, alone: quit,
	},
	{
		Help:  Help{Name: "FFKV.CHECKPOINT", Summary: "Write a checkpoint, and answer once it is durable"},
		alone: func(s *session, _ [][]byte) error { return s.ok(s.engine.Checkpoint()) },
	},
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

func hello(s *session, args [][]byte) error {
	a, name, version := arguments{rest: args}, s.name, int64(2)
	if a.more() {
		if version = a.integer("protocol version"); version != 2 && version != 3 {
			a.fail(codedError("NOPROTO unsupported protocol version"))
		}
	} else if s.out.RESP3 {
		version = 3
	}
	for a.more() {
		switch string(a.option()) {
		case "AUTH":
			// As in a Redis with no users, the default one takes any password.
			if user, _ := a.next("user"), a.next("password"); string(user) != "default" {
				a.fail(codedError("WRONGPASS invalid username-password pair or user is disabled."))
			}
		case "SETNAME":
			name = string(a.next("name"))
		default:
			a.unknown()
		}
	}
	if a.err != nil {
		return a.err
	}
	s.name, s.out.RESP3 = name, version == 3

	out := &s.out
	out.Map(7)
	for _, text := range []string{"server", "ffkv", "version", redisVersion, "proto"} {
		out.BulkString(text)
	}
	out.Int(version)
	out.BulkString("id")
	out.Int(s.id)
	for _, text := range []string{"mode", "standalone", "role", "master", "modules"} {
		out.BulkString(text)
	}
	out.Array(0)
	return nil
}
