package loop

import (
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/protocol/socket"
)

// echo answers with what it receives, a few bytes at a time.
type echo struct {
	near     net.Conn
	conn     *socket.Conn
	seat     *Seat
	received []byte
	// onReceive and onExecute are called in the loop.
	onReceive, onExecute, onReply func()
}

func (e *echo) Lone() resp.Command  { return nil }
func (e *echo) Warm([]resp.Command) {}

func (e *echo) Receive() bool {
	e.onReceive()
	space := make([]byte, 4)
	n, ok := e.seat.Read(space)
	e.received = space[:n]
	return ok
}

func (e *echo) Execute() bool {
	e.onExecute()
	return false
}

func (e *echo) Reply() bool {
	e.onReply()
	e.answer()
	return true
}

func (e *echo) answer() {
	e.conn.WriteNow(e.received)
	e.received = nil
}

func join(t *testing.T, l *Loop, e *echo) *echo {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, hook := range []*func(){&e.onReceive, &e.onExecute, &e.onReply} {
		if *hook == nil {
			*hook = func() {}
		}
	}
	var ends [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "")
		if ends[i], err = net.FileConn(file); err != nil || file.Close() != nil {
			t.Fatal(err)
		}
	}
	e.near, e.conn = ends[0], socket.New(ends[1])
	_ = e.near.SetDeadline(time.Now().Add(time.Minute)) // Only a hang takes that long.
	if e.seat = l.Join(e.conn, e); e.seat == nil {
		t.Fatal("it could not join")
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for !e.seat.Left() {
			e.seat.Wait()
			e.answer()
		}
		e.seat.Leave()
		_ = e.conn.Close()
	})
	t.Cleanup(func() {
		_ = e.near.Close()
		serving.Wait()
	})
	return e
}

func (e *echo) send(text string) { _, _ = io.WriteString(e.near, text) } // expect shows a failure.

func (e *echo) expect(t *testing.T, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(e.near, got); err != nil || string(got) != want {
		t.Fatalf("got %q, %v", got, err)
	}
}

func newLoop(t *testing.T, threads int) *Loop {
	l := New(threads)
	t.Cleanup(l.Close)
	return l
}

func TestInputThatOutlastsAReadIsServedInEveryLane(t *testing.T) {
	l := newLoop(t, 3)
	clients := []*echo{join(t, l, new(echo)), join(t, l, new(echo)), join(t, l, new(echo))}
	for _, lanes := range []int{1, 5, 2, 1, 3} {
		if got := l.activate(lanes); got != min(lanes, 3) {
			t.Fatalf("got %d lanes for %d", got, lanes)
		}
		for _, e := range clients {
			e.send("more than four bytes")
			e.expect(t, "more than four bytes")
		}
	}
}

func TestStuckConnectionHoldsUpNeitherItsRoundNorItsLane(t *testing.T) {
	l, resumed := newLoop(t, 1), make(chan struct{})
	defer close(resumed)
	stuck, next := join(t, l, &echo{onExecute: func() { <-resumed }}), join(t, l, new(echo))
	for stuck.seat.state.Load() != free || next.seat.state.Load() != free {
		time.Sleep(time.Millisecond)
	}
	// Two requests arrive while a third is served, so that they share the next round.
	first := join(t, l, &echo{onReceive: sync.OnceFunc(func() {
		stuck.send("a")
		next.send("b")
	})})
	first.send("c")
	first.expect(t, "c")
	next.expect(t, "b")
	for _, e := range []*echo{first, next} {
		e.send("d")
		e.expect(t, "d")
	}
}

func TestNoOtherRoundWaitsForALogThatHangs(t *testing.T) {
	l, resumed := newLoop(t, 1), make(chan struct{})
	defer close(resumed)
	var hanging atomic.Bool
	first := join(t, l, &echo{onReply: func() {
		hanging.Store(true)
		<-resumed
	}})
	for deadline := time.Now().Add(time.Minute); !hanging.Load() || l.waits.areBrief(l.clock()); time.Sleep(patience) {
		if time.Now().After(deadline) {
			t.Fatal("nobody has noticed")
		} else if !hanging.Load() { // On a busy machine, a round may be relieved before it gets there.
			first.send("a")
		}
	}
	next := join(t, l, &echo{onReply: func() { t.Error("a round has waited") }})
	next.send("b")
	next.expect(t, "b")
}

func TestClosedLoopLeavesNoDescriptor(t *testing.T) {
	count := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	use := func(t *testing.T) {
		l := newLoop(t, 2)
		l.activate(2)
		e := join(t, l, new(echo))
		e.send("a")
		e.expect(t, "a")
	}
	t.Run("to open Go's own poller", use)
	before := count()
	if t.Run("counted", use); before == 0 || count() != before {
		t.Errorf("%d descriptors became %d", before, count())
	}
}
