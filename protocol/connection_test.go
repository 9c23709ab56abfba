package protocol

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/engine"
)

// connect returns a server, and the client's end of a connection with no buffers.
func connect(t *testing.T, opts engine.Options) (*Server, net.Conn) {
	server := newTestServer(t, opts)
	near, far := net.Pipe()
	go server.ServeConn(far)
	return server, near
}

func exchange(t *testing.T, conn net.Conn, request string, meanwhile func()) string {
	t.Helper()
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	meanwhile()
	replies, err := io.ReadAll(conn)
	if err != nil {
		t.Fatal(err)
	}
	return string(replies)
}

// slowLog calls delay ahead of each sync of the log.
func slowLog(delay func()) engine.Options {
	return engine.Options{Dir: "/data", FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && strings.Contains(op.Path, "wal") {
			delay()
		}
		return nil
	}))}
}

func TestShutdownAnswersASlowCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, conn := connect(t, slowLog(func() { time.Sleep(2 * farewellTime) }))
		if got := exchange(t, conn, "CF.ADD k a\r\n", func() { go server.Shutdown() }); got != ":1\r\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestShutdownGivesUpOnAClientThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, conn := connect(t, engine.Options{})
		if got := exchange(t, conn, "PING\r\n", server.Shutdown); got != "" {
			t.Errorf("got %q", got)
		}
	})
}

func TestProtocolErrorReachesAClientThatIsStillWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, conn := connect(t, engine.Options{})
		got := exchange(t, conn, "PING\r\n*1\r\n$-2\r\n"+strings.Repeat("PING\r\n", 100_000), func() {})
		if !strings.HasPrefix(got, "+PONG\r\n-ERR Protocol error") || strings.Count(got, "\n") != 2 {
			t.Errorf("got %q", got)
		}
	})
}

func TestClientThatReadsNothingIsHeldToALimitAndOneThatReadsSlowlyIsServed(t *testing.T) {
	const pings = 200_000
	for _, reads := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			server, conn := connect(t, engine.Options{})
			server.limits.UnreadReplyBytes, server.limits.WaitingRequestBytes = 1000, 10_000
			var replies int64
			var reading sync.WaitGroup
			reading.Go(func() {
				for err := error(nil); reads && err == nil; time.Sleep(server.limits.StallTimeout / 2) {
					var n int64
					n, err = io.CopyN(io.Discard, conn, 4*repliesPerSend)
					replies += n
				}
			})
			taken, err := io.WriteString(conn, strings.Repeat("PING\r\n", pings)+"QUIT\r\n")
			if reading.Wait(); reads && (err != nil || replies != pings*7+5) || !reads && (err == nil || taken > 20_000) {
				t.Errorf("reading %v: %d bytes were taken, %d came back, and the error is %v", reads, taken, replies, err)
			}
		})
	}
}

// lastWords gives its input together with the end, as TLS may.
type lastWords struct {
	net.Conn
	input io.Reader
}

func (l lastWords) Read(space []byte) (int, error) { return l.input.Read(space) }

func TestRequestThatComesWithTheEndOfInputIsAnswered(t *testing.T) {
	near, far := net.Pipe()
	go newTestServer(t, engine.Options{}).ServeConn(lastWords{far, iotest.DataErrReader(strings.NewReader("PING\r\n"))})
	if got, err := io.ReadAll(near); string(got) != "+PONG\r\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCommandsThatAreRunAgainOneByOneCountOnce(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.say("HSET k f " + strings.Repeat("v", 400<<10))
	for rest := split("HGET k f", "HGET k f", "HGET k f", "HGET k f"); len(rest) > 0; s.out.Buf = nil {
		rest = s.execute(rest, false)
	}
	if s.publish(); s.server.totalCalls() != 5 {
		t.Errorf("got %d", s.server.totalCalls())
	}
}
