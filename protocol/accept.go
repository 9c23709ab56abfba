package protocol

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
)

const acceptPause = 100 * time.Millisecond

// Serve accepts connections until the listener is closed, as Shutdown does.
func (s *Server) Serve(listener net.Listener) { s.serve(listener, false) }

// ServeTLS is Serve for clients that start with a handshake. It needs [Access.TLS].
func (s *Server) ServeTLS(listener net.Listener) { s.serve(listener, true) }

func (s *Server) serve(listener net.Listener, encrypted bool) {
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
				// A TLS client cannot read the reply.
				s.strangers.Do(func() { s.opts.Logger.Warn("refused a connection", "max_connections", s.limits.Connections) })
				_, _ = io.WriteString(conn, "-ERR max number of clients reached\r\n") // A new socket has room.
				_ = conn.Close()
			default:
				s.accepted.Add(1)
				go func() {
					defer s.accepted.Add(-1)
					s.serveConn(conn, encrypted)
				}()
			}
		}
	})
}

// ServeConn serves one connection until it ends, and closes it.
func (s *Server) ServeConn(conn net.Conn) { s.serveConn(conn, false) }

func (s *Server) serveConn(conn net.Conn, encrypted bool) {
	c := newConnection(s, conn)
	defer c.socket.Close()
	defer c.socket.EndStreak() // After a panic, Close would wait for it for ever.
	s.supervise(&task{c.interrupt, c.session}, func() {
		err, session := c.serve(encrypted), c.session
		report := func() {
			s.opts.Logger.Warn("closed a connection", "peer", session.address, "name", hclog.Quote(session.name), "reason", hclog.Quote(err.Error()))
		}
		if err != nil && (session.user == guest || encrypted && !session.credentials.encrypted) {
			s.strangers.Do(report)
		} else if err != nil {
			report()
		}
	})
	if c.session.shutdown {
		s.opts.OnShutdown()
	}
}
