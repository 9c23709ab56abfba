// Package protocol serves an engine to Redis clients.
//
// A connection parses all that has arrived, runs it, waits once for the log,
// and sends the replies in one write. The loop is ffkv's own because redcon's
// server has no limits and no RESP3, and allocates for each command.
//
// Each command is one entry of a table, in the file of its family. Dispatch,
// COMMAND, the help of ffkv-cli and docs/commands.md all come from that.
package protocol

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/engine/memory"
)

// The address that ffkv listens on, and ffkv-cli calls, by default.
const (
	DefaultHost = "127.0.0.1"
	DefaultPort = "6382"
)

const (
	// farewellTime is how long a shutdown waits for a client to take its replies.
	farewellTime = 5 * time.Second
	// lingerTime is how long a connection waits for the client to hang up too.
	lingerTime = 200 * time.Millisecond
	// engineDescriptors are kept from clients: a log that cannot open a file fails.
	engineDescriptors = 256
	acceptPause       = 100 * time.Millisecond
)

// Options configures a Server. Every field may be left out.
type Options struct {
	Logger hclog.Logger
	Limits Limits
	// Version and Settings are what INFO and CONFIG GET say of the program.
	Version  string
	Settings map[string]string
	// OnShutdown is called for SHUTDOWN, whose connection closes when it returns.
	// It may call [Server.Shutdown]. Without it, the command is refused.
	OnShutdown func()
}

// Server serves one engine on any number of listeners and connections.
type Server struct {
	engine  *engine.Engine
	opts    Options
	table   *commandTable
	started time.Time
	runID   [20]byte
	port    atomic.Int64 // of the last TCP listener

	limits Limits
	memory *memory.Gauge

	lastID, executed, rejected atomic.Int64
	accepted                   atomic.Int64 // connections of listeners that are open

	// mu guards tasks and stopped.
	mu      sync.Mutex
	tasks   map[*task]bool
	stopped bool
	running sync.WaitGroup
}

// task is a listener, or a connection with its session.
type task struct {
	stop    func()
	session *session
}

// NewServer returns a server of e, which stays the caller's to close.
func NewServer(e *engine.Engine, opts Options) *Server {
	opts.Logger = cmp.Or(opts.Logger, hclog.NewNullLogger())
	s := &Server{
		engine: e, opts: opts, table: table, started: time.Now(), tasks: map[*task]bool{},
		limits: opts.Limits.WithDefaults(), memory: e.Memory(),
	}
	if files := descriptorLimit(); s.limits.Connections > files-min(files/2, engineDescriptors) {
		s.limits.Connections = files - min(files/2, engineDescriptors)
		opts.Logger.Info("the limit on open files (ulimit -Hn) lowers max_connections", "max_connections", s.limits.Connections)
	}
	_, _ = rand.Read(s.runID[:]) // It never fails.
	return s
}

// Serve accepts connections until the listener is closed, as Shutdown does.
func (s *Server) Serve(listener net.Listener) {
	if address, ok := listener.Addr().(*net.TCPAddr); ok {
		s.port.Store(int64(address.Port))
	}
	s.supervise(&task{stop: func() { _ = listener.Close() }}, func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				s.opts.Logger.Error("cannot accept a connection", "error", err)
				time.Sleep(acceptPause)
			case s.accepted.Load() >= int64(s.limits.Connections):
				s.rejected.Add(1)
				_, _ = io.WriteString(conn, "-ERR max number of clients reached\r\n") // A new socket has room.
				_ = conn.Close()
			default:
				s.accepted.Add(1)
				go func() {
					defer s.accepted.Add(-1)
					s.ServeConn(conn)
				}()
			}
		}
	})
}

// ServeConn serves one connection until it ends, and closes it.
func (s *Server) ServeConn(conn net.Conn) {
	defer conn.Close()
	c := newConnection(s, conn)
	s.supervise(&task{c.interrupt, c.session}, func() {
		if err := c.serve(); err != nil {
			s.opts.Logger.Warn("closed a connection", "peer", conn.RemoteAddr(), "name", hclog.Quote(c.session.name), "reason", err)
		}
	})
	if c.session.shutdown {
		s.opts.OnShutdown()
	}
}

// supervise calls run, unless the server has shut down. Shutdown stops the task
// and waits for run to return.
func (s *Server) supervise(t *task, run func()) {
	s.mu.Lock()
	if s.stopped {
		s.mu.Unlock()
		t.stop()
		return
	}
	s.tasks[t] = true
	s.running.Add(1)
	s.mu.Unlock()

	run()

	s.mu.Lock()
	delete(s.tasks, t)
	s.mu.Unlock()
	s.running.Done()
}

// sessions lists those of the open connections, oldest first.
func (s *Server) sessions() (all []*session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := range s.tasks {
		if t.session != nil && !t.session.killed.Load() {
			all = append(all, t.session)
		}
	}
	slices.SortFunc(all, func(a, b *session) int { return cmp.Compare(a.id, b.id) })
	return all
}

// Shutdown stops reading, answers the commands that have been read, and
// returns when every connection is done.
func (s *Server) Shutdown() {
	s.mu.Lock()
	s.stopped = true
	for t := range s.tasks {
		t.stop()
	}
	s.mu.Unlock()
	s.running.Wait()
}
