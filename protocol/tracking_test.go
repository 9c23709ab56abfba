package protocol

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/resp"
)

func invalidation(key string) string { return ">2 $10 invalidate *1 $1 " + key }

func TestTrackingInvalidatesOnceWhatWasRead(t *testing.T) {
	reader := newTestSession(t, engine.Options{})
	writer := newSession(reader.server)
	reader.say("HELLO 3", "CLIENT TRACKING ON", "BF.EXISTS a x", "MULTI", "MGET b c", "EXEC", "BF.DEBUG d", "SET e v")
	writer.say("BF.ADD a x", "BF.ADD a y", "SET c v", "BF.ADD d x", "SET e w", "DEL b")
	reader.expect(t, `
		PING => `+invalidation("a")+" "+invalidation("c")+" "+invalidation("d")+` +PONG
		MULTI
		GET e
		SET e x
		EXEC => *2 $1 w +OK `+invalidation("e")+`
		EXISTS a c
		FLUSHDB => +OK >2 $10 invalidate _
		CLIENT TRACKING OFF
		SET b v => +OK`)
}

func TestOptInTracksOnlyTheNextCommandOrTransaction(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.say("HELLO 3", "CLIENT TRACKING ON OPTIN", "GET a", "CLIENT CACHING YES", "CLIENT ID", "GET b", "GET c",
		"CLIENT CACHING YES", "MULTI", "GET d", "GET e", "EXEC", "GET f")
	s.expect(t, "MSET a v b v c v d v e v f v => +OK "+invalidation("b")+" "+invalidation("d")+" "+invalidation("e"))
}

func TestBeyondTheLimitTheLargestTrackerLosesKeys(t *testing.T) {
	large := newTestSession(t, engine.Options{})
	server, small := large.server, newSession(large.server)
	server.limits.TrackedKeys, server.tasks[&task{session: large}] = 6, true
	got := large.say("HELLO 3", "CLIENT TRACKING ON", "EXISTS "+words("", 10))
	small.expect(t, "HELLO 3 \n CLIENT TRACKING ON \n EXISTS a b => :0 \n EXISTS a b => :0")
	if keys, _ := server.engine.Watched(); keys != 6 {
		t.Errorf("%d keys are tracked", keys)
	}
	for key := range strings.FieldsSeq(words("", 10)) {
		if got += large.say("SADD " + key + " x"); strings.Count(got, invalidation(key)) != 1 {
			t.Errorf("%s was not invalidated once in %q", key, got)
		}
	}
}

// The read waits for a slow log. Meanwhile its key changes, and later another expires.
func TestInvalidationsFollowTheRepliesThatTheyOutdateAndNeedNoCommand(t *testing.T) {
	var armed atomic.Bool
	syncing, release := make(chan struct{}), make(chan struct{})
	clock, now := manualClock()
	opts := slowLog(func() {
		if armed.Swap(false) {
			close(syncing)
			<-release
		}
	})
	opts.Clock = clock.Clock
	server, conn := connect(t, opts)
	writer := newSession(server)
	writer.say("SET a old", "SET b v PX 1")
	armed.Store(true)
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // It only ends a hang.
	_, _ = io.WriteString(conn, "HELLO 3\r\nCLIENT TRACKING ON\r\nMGET a b\r\n")
	<-syncing
	writer.say("SET a new")
	time.Sleep(20 * time.Millisecond) // That is the invalidation's chance to overtake.
	close(release)

	replies := bufio.NewReader(conn)
	for _, want := range []string{"server", "OK", "old", "invalidate", "invalidate"} {
		reply, err := resp.ReadValue(replies)
		if got := fmt.Sprint(reply); err != nil || !strings.Contains(got, want) {
			t.Fatalf("got %s and error %v, want %s", got, err, want)
		}
		if reply.Type == resp.Push {
			now.Add(1)
		}
	}
	_ = conn.Close()
	server.Shutdown()
}
