// Package protocol serves an engine to Redis clients.
//
// A connection parses all that has arrived, runs it, waits once for the log,
// and sends the replies in one write. Its own goroutine takes those steps or,
// while its requests are small, a [loop.Loop]. All that is ffkv's own because
// redcon's server has no limits and no RESP3, and allocates for each command.
//
// Each command is one entry of a table, in the file of its family. Dispatch,
// COMMAND, the help of ffkv-cli and docs/commands.md all come from that.
package protocol

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/protocol/loop"
	"github.com/ffkv/ffkv/protocol/password"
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
	// engineDescriptors are kept from clients, beside those of hybrid storage: a log that cannot open a file fails.
	engineDescriptors = 256
)

// Options configures a Server. Every field may be left out.
type Options struct {
	Logger hclog.Logger
	Limits Limits
	Access Access
	// SlowTime is how long a command takes to get into the slow log.
	SlowTime time.Duration
	// LoopThreads is how many threads may serve small requests in a [loop.Loop]. It must be less than GOMAXPROCS.
	LoopThreads int
	// Metrics, if set, gets the server's.
	Metrics prometheus.Registerer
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
	loop   *loop.Loop
	// readsDisk is for hybrid storage.
	readsDisk bool

	access    atomic.Pointer[Access]
	passwords *password.Checker
	// strangers keeps clients that have not logged in from flooding the log.
	strangers rate.Sometimes

	lastID, rejected atomic.Int64
	accepted         atomic.Int64   // connections of listeners that are open
	calls            []atomic.Int64 // by the index of a command
	slowlog          slowlog
	metrics          *metrics // or nil

	// mu guards tasks, and the call of stop.
	mu       sync.Mutex
	tasks    map[*task]bool
	stopping context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// task is a listener, or a connection with its session.
type task struct {
	stop    func()
	session *session
}

// NewServer returns a server of e, which stays the caller's to close.
func NewServer(e *engine.Engine, opts Options) *Server {
	opts.Logger, opts.SlowTime = cmp.Or(opts.Logger, hclog.NewNullLogger()), cmp.Or(opts.SlowTime, DefaultSlowTime)
	s := &Server{
		engine: e, opts: opts, table: table, started: time.Now(), tasks: map[*task]bool{},
		limits: opts.Limits.WithDefaults(), memory: e.Memory(), calls: make([]atomic.Int64, len(table.all)),
		loop: loop.New(opts.LoopThreads), readsDisk: e.Options().Storage == engine.Hybrid,
		passwords: password.NewChecker(), strangers: rate.Sometimes{First: 20, Interval: time.Second},
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.access.Store(&opts.Access)
	files, kept := DescriptorLimit(), engineDescriptors+loop.LaneDescriptors*opts.LoopThreads
	if s.readsDisk {
		kept += e.Options().MaxOpenTables
	}
	if files -= min(files/2, kept); s.limits.Connections > files {
		s.limits.Connections = files
		opts.Logger.Info("the limit on open files (ulimit -Hn) lowers max_connections", "max_connections", s.limits.Connections)
	}
	_, _ = rand.Read(s.runID[:]) // It never fails.
	if opts.Metrics != nil {
		s.metrics = newMetrics(s)
	}
	return s
}

// clock is cheaper to read than the time of day.
func (s *Server) clock() time.Duration { return time.Since(s.started) }

// supervise calls run, unless the server has shut down. Shutdown stops the task
// and waits for run to return.
func (s *Server) supervise(t *task, run func()) {
	s.mu.Lock()
	if s.stopping.Err() != nil {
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
	s.stop()
	for t := range s.tasks {
		t.stop()
	}
	s.mu.Unlock()
	s.running.Wait()
	s.loop.Close()
}
