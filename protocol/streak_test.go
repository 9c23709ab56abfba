package protocol

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ffkv/ffkv/engine"
)

// countedConn counts ordinary reads.
type countedConn struct {
	*net.TCPConn
	reads *atomic.Int64
}

func (c countedConn) Read(space []byte) (int, error) {
	c.reads.Add(1)
	return c.TCPConn.Read(space)
}

// socketPair returns a client's end and a server's.
func socketPair(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	near, dialErr := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	far, err = listener.AcceptTCP()
	if err := errors.Join(dialErr, err, listener.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = near.Close() })
	_ = near.SetDeadline(time.Now().Add(time.Minute)) // Only a hang takes that long.
	return near, far
}

// inStreak returns the client's end of a socket that the server reads in a streak.
func inStreak(t *testing.T, serve func(net.Conn)) *net.TCPConn {
	conn, far := socketPair(t)
	var reads atomic.Int64
	go serve(countedConn{far, &reads})
	for sent := int64(0); sent < reads.Load()+2; sent++ {
		_, _ = io.WriteString(conn, "PING\r\n")
		if _, err := io.ReadFull(conn, make([]byte, len("+PONG\r\n"))); err != nil {
			t.Fatal(err)
		}
	}
	return conn
}

// stall holds up one operation, once it is armed.
type stall struct {
	armed         atomic.Bool
	busy, resumed chan struct{}
	resume        func()
}

func newStall() *stall {
	s := &stall{busy: make(chan struct{}), resumed: make(chan struct{})}
	s.resume = sync.OnceFunc(func() { close(s.resumed) })
	return s
}

func (s *stall) pass() {
	if s.armed.Swap(false) {
		close(s.busy)
		<-s.resumed
	}
}

// catch returns once a request is being held up.
func (s *stall) catch(t *testing.T, conn net.Conn, request string) {
	t.Cleanup(s.resume)
	s.armed.Store(true)
	_, _ = io.WriteString(conn, request)
	<-s.busy
}

// stalled returns a server, and a connection in a streak whose command waits until resume is called.
func stalled(t *testing.T) (server *Server, conn *net.TCPConn, resume func()) {
	disk := newStall()
	server = newTestServer(t, slowLog(disk.pass))
	conn = inStreak(t, server.ServeConn)
	disk.catch(t, conn, "CF.ADD k a\r\n")
	return server, conn, disk.resume
}

func TestStreakSeesAnEndOfInputThatCameWithTheLastRequest(t *testing.T) {
	_, conn, resume := stalled(t)
	got := exchange(t, conn, "CF.COUNT k a\r\n", func() {
		_ = conn.CloseWrite()
		resume()
	})
	if got != ":1\r\n:1\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestKillDoesNotWaitForAStreak(t *testing.T) {
	server, _, _ := stalled(t)
	if got := exchange(t, inStreak(t, server.ServeConn), "CLIENT KILL ID 1\r\nQUIT\r\n", func() {}); got != ":1\r\n+OK\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestPanicInAStreakIsNotSwallowed(t *testing.T) {
	server, panicked := newTestServer(t, engine.Options{}), make(chan bool, 1)
	broken := *server.table.byName["ECHO"]
	broken.alone = func(*session, [][]byte) error { panic("a fault") }
	server.table = &commandTable{all: table.all, byName: map[string]*command{"ECHO": &broken, "PING": table.byName["PING"]}}
	conn := inStreak(t, func(conn net.Conn) {
		defer func() {
			server.running.Done() // The connection no longer will.
			panicked <- recover() != nil
		}()
		server.ServeConn(conn)
	})
	if got := exchange(t, conn, "ECHO a\r\n", func() {}); got != "" || !<-panicked {
		t.Errorf("got %q", got)
	}
}
