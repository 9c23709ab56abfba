package protocol

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ffkv/ffkv/engine"
)

// inStreak returns the client's end of a socket that the server reads in a streak.
func inStreak(t *testing.T, opts engine.Options) *net.TCPConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go newTestServer(t, opts).Serve(listener)
	conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = listener.Close(), conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // Only a hang takes that long.
	for range streakReads + 2 {
		reply := make([]byte, len("+PONG\r\n"))
		_, _ = io.WriteString(conn, "PING\r\n")
		if _, err := io.ReadFull(conn, reply); err != nil {
			t.Fatal(err)
		}
	}
	return conn
}

func TestStreakSeesAnEndOfInputThatCameWithTheLastRequest(t *testing.T) {
	var armed atomic.Bool
	busy, sent := make(chan struct{}), make(chan struct{})
	conn := inStreak(t, slowLog(func() {
		if armed.Swap(false) {
			close(busy)
			<-sent
		}
	}))
	armed.Store(true)
	got := exchange(t, conn, "CF.ADD k a\r\n", func() {
		<-busy
		_, _ = io.WriteString(conn, "CF.COUNT k a\r\n")
		_ = conn.CloseWrite()
		close(sent)
	})
	if got != ":1\r\n:1\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestConnectionInAStreakCanEndItself(t *testing.T) {
	for _, request := range []string{"QUIT\r\n", "CLIENT KILL ID 1 SKIPME no\r\n", "*x\r\n"} {
		if got := exchange(t, inStreak(t, engine.Options{}), request, func() {}); got == "" {
			t.Errorf("%q got no reply", request)
		}
	}
}
