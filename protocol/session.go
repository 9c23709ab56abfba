package protocol

import (
	"bytes"
	"errors"
	"math"
	"sync/atomic"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/protocol/resp"
)

// repliesPerSend is where a long pipeline stops to send what it has.
const repliesPerSend = 256 << 10

// session is a client's state, apart from its connection.
type session struct {
	server *Server
	db     *engine.Session
	out    resp.Writer
	client

	access      *Access
	user        *User // nil if the server has no users
	credentials credentials
	failedLogin bool

	transaction transaction
	executing   bool // within EXEC
	watch       watch
	tracking    tracking

	quit, shutdown bool
	killed         atomic.Bool

	tally     tally
	stopwatch stopwatch

	command *command // that runs, or ran last
	items   [][]byte // of the current batch
	keys    [][]byte
	page    []byte // of an export
	scan    scan

	spelling []byte // of a command's name
	spelled  *command

	heavy bool // the current read is large or slow, or has a command that is not light

	replyStart int   // in out
	joined     bool  // the reply is that of a batch
	unjoined   int   // commands that must go one by one, since their replies are long
	starved    error // why a write was last refused for lack of memory or space, or could not read its key
	held       int   // bytes, as the memory gauge has them
}

func newSession(server *Server) *session {
	s := &session{server: server, db: server.engine.NewSession()}
	s.close = func() {} // until it has a connection
	s.tally.calls, s.stopwatch.now = make([]int32, len(server.calls)), server.clock()
	s.followAccess()
	s.credentials.anonymous = s.user == nil
	s.out.Admit, s.out.Unchecked = s.admitReply, math.MaxInt
	s.watch.watcher = server.engine.NewWatcher(func(engine.Change) { s.watch.broken.Store(true) })
	s.tracking.watcher = server.engine.NewWatcher(s.tracking.invalidate)
	s.tracking.watcher.EveryFlush = true
	return s
}

func (s *session) ended() bool { return s.quit || s.killed.Load() }

// execute runs commands and writes their replies, and returns those that it
// has left for after the next send. With onlyLight, it stops at one that is not.
func (s *session) execute(commands []resp.Command, onlyLight bool) (rest []resp.Command) {
	s.stopwatch.start(s.server.clock())
	s.followAccess()
	s.writeInvalidations()
	most := len(s.out.Buf) + repliesPerSend
	if len(commands) > 1 && !s.server.memory.Fits(memory.Work, repliesPerSend) {
		most -= repliesPerSend - smallBytes/4
	}
	for unfetched := len(commands); len(commands) > 0 && !s.ended() && len(s.out.Buf) < most && !s.db.ShouldWait(); {
		if len(commands) <= unfetched {
			s.prefetch(commands[:min(len(commands), engine.PrefetchKeys)], onlyLight)
			unfetched = len(commands) - engine.PrefetchKeys
		}
		if s.heavy = s.heavy || !s.isLight(commands[0]); s.heavy && onlyLight {
			break
		}
		s.replyStart = len(s.out.Buf)
		commands = s.answer(commands)
		s.endCaching()
		s.followAccess()
		s.writeInvalidations()
	}
	s.lap()
	s.heavy = s.heavy || s.stopwatch.now-s.stopwatch.started >= heavyTime
	return commands
}

// prefetch takes each command's first argument for a key, and its last for an item. A wrong guess does no harm.
func (s *session) prefetch(commands []resp.Command, onlyMemory bool) {
	keys, items := make([][]byte, 0, engine.PrefetchKeys), make([][]byte, 0, engine.PrefetchKeys)
	for _, c := range commands {
		if len(c) > 1 && (len(keys) == 0 || !bytes.Equal(c[1], keys[len(keys)-1])) {
			keys, items = append(keys, c[1]), append(items, c[len(c)-1])
		}
	}
	access := engine.Read
	if first := s.lookUp(commands[0][0]); first != nil && first.is(writes) { // The rest are mostly alike.
		access = engine.Write
	}
	if onlyMemory {
		s.db.Warm(access, keys, items)
	} else {
		s.db.Prefetch(access, keys, items)
	}
}

// answer replies to the first command, and to any that can join it.
func (s *session) answer(commands []resp.Command) (rest []resp.Command) {
	start := len(s.out.Buf)
	// Within a transaction, the replies before this one are checked already.
	s.out.Unchecked = max(start, s.replyStart+min(smallBytes, s.server.limits.ReplyBytes))
	n, err := s.dispatch(commands)
	if err == nil {
		err = s.out.Refusal
	}
	if s.out.Refusal != nil && n > 1 { // Only reads join and return strings.
		s.tally.add(s.command, -n)
		s.out.Buf, s.unjoined, n = s.out.Buf[:start], n, 0
	} else if err != nil {
		if (errors.Is(err, memory.ErrExhausted) || errors.Is(err, engine.ErrDiskFull) || errors.Is(err, engine.ErrUnreadable)) && s.command.is(writes) {
			s.starved = err
		}
		s.out.Buf, err = s.out.Buf[:start], s.discreet(err, commands[0])
		for range n {
			s.writeError(err)
		}
	}
	s.out.Unchecked, s.out.Refusal, s.joined = math.MaxInt, nil, false
	return commands[n:]
}

func (s *session) discreet(err error, request resp.Command) error {
	if s.command != nil && s.command.private {
		return withoutWord(err, request)
	}
	return err
}

// lookUp remembers the last name that it found, which the next request mostly has too.
func (s *session) lookUp(name []byte) *command {
	if !bytes.Equal(name, s.spelling) {
		if s.spelling, s.spelled = s.spelling[:0], s.server.table.lookUp(name); s.spelled != nil {
			s.spelling = append(s.spelling, name...)
		}
	}
	return s.spelled
}

// dispatch returns how many commands it took.
func (s *session) dispatch(commands []resp.Command) (n int, err error) {
	c, args, err := resolveAs(s.lookUp(commands[0][0]), commands[0])
	if err != nil {
		if s.user == guest && (c == nil || !c.is(beforeLogin)) {
			err = errNoLogin
		}
		return 1, s.spoilTransaction(err)
	}
	keys := args[:min(c.keys.end, len(args))]
	if c.keys.step > 1 {
		keys = c.keys.appendTo(s.keys[:0], args)
		defer clear(keys) // They would keep a large request buffer alive.
		s.keys = keys
	}
	if s.user != nil {
		if err := s.user.permit(c, keys); err != nil {
			return 1, s.spoilTransaction(err)
		}
	}
	if s.transaction.open && !c.is(immediate) {
		return 1, s.enqueue(c, commands[0], args)
	}
	if s.command = c; !s.executing {
		s.time(c, commands[0])
	}
	if s.tracking.wanted() && c.onlyReads() {
		s.track(keys)
	}
	switch n = 1; {
	case c.alone != nil:
		err = c.alone(s, args)
	case c.each == nil || len(args) != 2:
		err = s.lock(c.access(), keys, c.is(everyKey), func(tx *engine.Tx) error { return c.run(s, tx, args) })
	default:
		items := s.joinItems(commands)
		if !s.executing {
			s.stopwatch.commands += len(items) - 1
		}
		n, err = len(items), s.db.Run(c.access(), keys, func(tx *engine.Tx) error { return c.each(s, tx, args[0], items) })
		clear(items)
	}
	s.tally.add(c, n)
	return n, err
}

func (s *session) lock(access engine.Access, keys [][]byte, all bool, fn func(tx *engine.Tx) error) error {
	if all {
		return s.db.RunAll(access, fn)
	}
	return s.db.Run(access, keys, fn)
}

// joinItems collects the items of the first command and of those like it that follow.
func (s *session) joinItems(commands []resp.Command) [][]byte {
	name, key, items := commands[0][0], commands[0][1], s.items[:0]
	if s.unjoined > 0 {
		s.unjoined, commands = s.unjoined-1, commands[:1]
	}
	for _, next := range commands {
		if len(next) != 3 || !bytes.Equal(next[1], key) || !bytes.Equal(next[0], name) {
			break
		}
		items = append(items, next[2])
	}
	s.items, s.joined = items, len(items) > 1
	return items
}
