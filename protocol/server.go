// Package protocol serves an engine to Redis clients.
//
// A connection parses all that has arrived, runs it, waits once for the log,
// and sends the replies in one write. The loop is ffkv's own because redcon's
// server has no limits and no RESP3, and allocates for each command.
//
// Each command is one entry of a table, in the file of its family.
package protocol

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/engine"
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

// Server serves one engine on any number of listeners and connections.
type Server struct {
	engine *engine.Engine
	logger hclog.Logger
	lastID atomic.Int64

	connections    atomic.Int64 // that listeners have accepted
	maxConnections int64

	// mu guards stops and stopped.
	mu      sync.Mutex
	stops   map[int64]func() // how to interrupt each listener and connection
	stopped bool
	running sync.WaitGroup
}

// NewServer returns a server of e, which stays the caller's to close.
func NewServer(e *engine.Engine, logger hclog.Logger) *Server {
	limit := descriptorLimit()
	return &Server{engine: e, logger: logger, stops: map[int64]func(){}, maxConnections: limit - min(limit/2, engineDescriptors)}
}

// Serve accepts connections until the listener is closed, as Shutdown does.
func (s *Server) Serve(listener net.Listener) {
	s.supervise(func() { _ = listener.Close() }, func(int64) {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				s.logger.Error("cannot accept a connection", "error", err)
				time.Sleep(acceptPause)
			case s.connections.Load() >= s.maxConnections:
				_, _ = io.WriteString(conn, "-ERR max number of clients reached\r\n") // A new socket has room.
				_ = conn.Close()
			default:
				s.connections.Add(1)
				go func() {
					defer s.connections.Add(-1)
					s.ServeConn(conn)
				}()
			}
		}
	})
}

// ServeConn serves one connection until it ends, and closes it.
func (s *Server) ServeConn(conn net.Conn) {
	defer conn.Close()
	c := newConnection(conn)
	s.supervise(c.interrupt, func(id int64) {
		session := newSession(s.engine, id)
		if err := c.serve(session); err != nil {
			s.logger.Warn("closed a connection", "peer", conn.RemoteAddr(), "name", hclog.Quote(session.name), "reason", err)
		}
	})
}

// supervise calls run, unless the server has shut down. Shutdown calls stop
// and waits for run to return.
func (s *Server) supervise(stop func(), run func(id int64)) {
	id := s.lastID.Add(1)
	s.mu.Lock()
	if s.stopped {
		s.mu.Unlock()
		stop()
		return
	}
	s.stops[id] = stop
	s.running.Add(1)
	s.mu.Unlock()

	run(id)

	s.mu.Lock()
	delete(s.stops, id)
	s.mu.Unlock()
	s.running.Done()
}

// Shutdown stops reading, answers the commands that have been read, and
// returns when every connection is done.
func (s *Server) Shutdown() {
	s.mu.Lock()
	s.stopped = true
	for _, stop := range s.stops {
		stop()
	}
	s.mu.Unlock()
	s.running.Wait()
}
