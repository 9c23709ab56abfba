package protocol

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"golang.org/x/sys/unix"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/loop"
)

func loopServer(t *testing.T, opts engine.Options, threads int) *Server {
	server := newTestServer(t, opts)
	server.loop = loop.New(threads)
	t.Cleanup(server.Shutdown)
	return server
}

// joining notices when a loop takes the socket over, by its being closed.
type joining struct {
	*net.TCPConn
	joined *atomic.Bool
}

func (j joining) Close() error {
	j.joined.Store(true)
	return j.TCPConn.Close()
}

// inLoop returns the client's end of a socket that has joined the server's loop.
func inLoop(t *testing.T, server *Server, first ...string) *net.TCPConn {
	conn, far := socketPair(t)
	var joined atomic.Bool
	go server.ServeConn(joining{far, &joined})
	for pair := range slices.Chunk(first, 2) {
		ask(t, conn, pair[0], pair[1])
	}
	for !joined.Load() {
		ask(t, conn, "PING\r\n", "+PONG\r\n")
	}
	return conn
}

func ask(t *testing.T, conn net.Conn, request, want string) {
	t.Helper()
	_, _ = io.WriteString(conn, request) // The reply shows a failure.
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("%.80q: got %.80q, %v", request, got, err)
	}
}

// conversation is requests of every weight on keys of its own, with the replies that a session gives them.
func conversation(t *testing.T, random *rand.Rand, key string) (requests, replies []string) {
	s := newTestSession(t, engine.Options{})
	for range 1500 {
		word := fmt.Sprint(random.IntN(50))
		lines := []string{"INCR n" + key, "CF.ADD f" + key + " " + word, "GET s" + key, "PING", "NONSENSE", "SADD m" + key + " x"}
		if random.IntN(40) == 0 {
			lines = []string{"SMEMBERS m" + key, "SET s" + key + " " + strings.Repeat("v", 1<<random.IntN(17)), "MULTI,INCR n" + key + ",EXEC", "CLIENT SETNAME a"}
		}
		lines = strings.Split(lines[random.IntN(len(lines))], ",")
		s.out.Buf = nil
		s.execute(split(lines...), false)
		requests, replies = append(requests, strings.Join(lines, "\r\n")+"\r\n"), append(replies, string(s.out.Buf))
	}
	return requests, replies
}

func TestRepliesAreTheSameWhoeverServesAConnection(t *testing.T) {
	for name, opts := range map[string]engine.Options{
		"volatile":   {},
		"strict":     slowLog(func() {}),
		"slow syncs": slowLog(func() { time.Sleep(time.Millisecond) }),
		"hybrid":     {Dir: "/data", FS: vfs.NewMem(), Storage: engine.Hybrid},
	} {
		t.Run(name, func(t *testing.T) {
			server := loopServer(t, opts, 3)
			var clients sync.WaitGroup
			for i := range uint64(12) {
				random, conn := rand.New(rand.NewPCG(i, 1)), inLoop(t, server)
				requests, replies := conversation(t, random, fmt.Sprint(i))
				clients.Go(func() {
					for early := 0; len(requests) > 0; {
						// Each write may end within the request after those that it waits for.
						n := min(len(requests), 1+random.IntN(1+random.IntN(8)))
						text, want := strings.Join(requests[:n], "")[early:], strings.Join(replies[:n], "")
						if requests, replies, early = requests[n:], replies[n:], 0; len(requests) > 0 && random.IntN(4) == 0 {
							early = random.IntN(4)
							text += requests[0][:early]
						}
						got := make([]byte, len(want))
						_, _ = io.WriteString(conn, text) // The reply shows a failure.
						if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
							t.Errorf("%.80q: got %.80q, %v", text, got, err)
							return
						}
					}
				})
			}
			clients.Wait()
		})
	}
}

func TestLoopShowsNothingThatWaitsForTheLogAndServesTheRest(t *testing.T) {
	disk := newStall()
	server := loopServer(t, slowLog(disk.pass), 1)
	writer, reader, other := inLoop(t, server), inLoop(t, server), inLoop(t, server)
	disk.catch(t, writer, "CF.ADD k a\r\n")
	_, _ = io.WriteString(reader, "CF.COUNT k a\r\n")
	for server.calls[table.byName["CF.COUNT"].index].Load() == 0 {
		ask(t, other, "PING\r\n", "+PONG\r\n")
	}
	ask(t, other, "PING\r\n", "+PONG\r\n")
	for _, conn := range []net.Conn{writer, reader} {
		_ = conn.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
		if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("got %d bytes before the sync, and %v", n, err)
		}
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	}
	disk.resume()
	ask(t, writer, "", ":1\r\n")
	ask(t, reader, "", ":1\r\n")
}

func TestLoopAcknowledgesNoWriteThatFailed(t *testing.T) {
	var broken atomic.Bool
	server := loopServer(t, engine.Options{Dir: "/data", FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && broken.Load() {
			return errorfs.ErrInjected
		}
		return nil
	}))}, 1)
	conn := inLoop(t, server)
	broken.Store(true)
	if got := exchange(t, conn, "CF.ADD k a\r\n", func() {}); !strings.HasPrefix(got, "-ERR write-ahead log failed") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q", got)
	}
}

func TestConnectionInALoopEnds(t *testing.T) {
	const half = "-ERR the rest of a request has not come for 50ms (stall_timeout)\r\n"
	for name, c := range map[string]struct {
		request, want string
		cause         func(*Server, *net.TCPConn)
	}{
		"QUIT":           {request: "QUIT\r\nPING\r\n", want: "+OK\r\n"},
		"malformed":      {request: "PING\r\n*1\r\nx\r\n", want: "+PONG\r\n-ERR Protocol error: expected '$' before an argument\r\n"},
		"half a request": {request: "PING\r\nPI", want: "+PONG\r\n" + half},
		"end of input":   {request: "PING\r\n", want: "+PONG\r\n", cause: func(_ *Server, conn *net.TCPConn) { _ = conn.CloseWrite() }},
		"killed":         {cause: func(s *Server, _ *net.TCPConn) { s.sessions()[0].kill() }},
		"shutdown":       {cause: func(s *Server, _ *net.TCPConn) { s.Shutdown() }},
		"users":          {cause: func(s *Server, _ *net.TCPConn) { setUsers(t, s, testUser(t, "a", "*", "@all", "")) }},
	} {
		server := loopServer(t, engine.Options{}, 1)
		server.limits.StallTimeout = 50 * time.Millisecond
		conn := inLoop(t, server)
		if got := exchange(t, conn, c.request, func() {
			if c.cause != nil {
				c.cause(server, conn)
			}
		}); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestLoopSeesAnEndOfInputThatCameWithTheLastRequest(t *testing.T) {
	disk := newStall()
	conn := inLoop(t, loopServer(t, slowLog(disk.pass), 1))
	disk.catch(t, conn, "CF.ADD k a\r\n")
	if got := exchange(t, conn, "CF.COUNT k a\r\n", func() {
		_ = conn.CloseWrite()
		disk.resume()
	}); got != ":1\r\n:1\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestLoopReadsPastAnUrgentByte(t *testing.T) {
	conn := inLoop(t, loopServer(t, engine.Options{}, 1))
	raw, _ := conn.SyscallConn()
	_ = raw.Control(func(fd uintptr) { // The replies show a failure.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK, 1)
		_ = unix.Send(int(fd), []byte("PING\r\n!"), unix.MSG_OOB)
		_ = unix.Send(int(fd), []byte("ECHO b\r\n"), 0)
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK, 0)
	})
	ask(t, conn, "", "+PONG\r\n$1\r\nb\r\n")
}

func TestLoopSendsWhatTheSocketDoesNotTakeAtOnce(t *testing.T) {
	value := strings.Repeat("v", 1<<20)
	conn := inLoop(t, loopServer(t, engine.Options{}, 1), "SET k "+value+"\r\n", "+OK\r\n")
	ask(t, conn, strings.Repeat("GET k\r\n", 30)+"PING\r\n", strings.Repeat("$1048576\r\n"+value+"\r\n", 30)+"+PONG\r\n")
}

func TestInvalidationReachesAQuietConnectionInALoop(t *testing.T) {
	server := loopServer(t, engine.Options{}, 1)
	conn := inLoop(t, server)
	_, _ = io.WriteString(conn, "HELLO 3\r\nCLIENT TRACKING ON\r\nGET k\r\n")
	for got := ""; !strings.HasSuffix(got, "+OK\r\n_\r\n"); {
		var one [1]byte
		if _, err := conn.Read(one[:]); err != nil {
			t.Fatal(got, err)
		}
		got += string(one[:])
	}
	ask(t, inLoop(t, server), "SET k v\r\n", "+OK\r\n")
	ask(t, conn, "", ">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n")
}

func TestWhatMayTakeLongIsLeftToAConnectionsGoroutine(t *testing.T) {
	for storage, cases := range map[engine.Storage]map[string]int{
		engine.Memory: {
			"BF.ADD f a,GET k,BF.EXISTS missing a,NONSENSE,PING": 0, "MULTI,SET k v,EXEC": 0,
			"PING,KEYS *,PING": 2, "SAVE": 1, "AUTH a": 1, "CLIENT LIST": 1, "HGETALL h": 1, "FLUSHALL": 1,
		},
		engine.Hybrid: {"BF.ADD f a,BF.EXISTS f a,PING": 0, "BF.EXISTS missing a": 1, "GET f": 1},
	} {
		s := newTestSession(t, engine.Options{Dir: "/data", FS: vfs.NewMem(), Storage: storage})
		s.say("BF.ADD f a")
		for pipeline, left := range cases {
			s.heavy = false
			if rest := s.execute(split(strings.Split(pipeline, ",")...), true); len(rest) != left {
				t.Errorf("%s: %q is left", pipeline, rest)
			}
		}
		s.say("MULTI", "KEYS *")
		if s.heavy = false; len(s.execute(split("EXEC"), true)) != 1 {
			t.Error("the loop ran a transaction that has KEYS")
		}
	}
}
