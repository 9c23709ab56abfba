package protocol

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

func connectWith(t *testing.T, limits Limits) (*Server, net.Conn) {
	server := newTestServer(t, engine.Options{})
	server.limits = limits.WithDefaults()
	near, far := net.Pipe()
	go server.ServeConn(far)
	return server, near
}

func TestHalfARequestTimesOutButIdleAndSlowClientsDoNot(t *testing.T) {
	for name, c := range map[string]struct {
		pieces []string
		pause  time.Duration
		want   string
	}{
		"half an array": {[]string{"PING\r\n*2\r\n$4\r\nECHO\r\n$5\r\nab"}, 0, "+PONG\r\n-ERR the rest of a request has not come for 1m0s (stall_timeout)\r\n"},
		"half a line":   {[]string{"PI"}, 0, "-ERR the rest of a request has not come for 1m0s (stall_timeout)\r\n"},
		"slow":          {[]string{"QU", "I", "T", "\r\n"}, 59 * time.Second, "+OK\r\n"},
		"idle":          {[]string{"PING\r\n", "QUIT\r\n"}, time.Hour, "+PONG\r\n+OK\r\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, conn := connectWith(t, Limits{})
			for _, piece := range c.pieces[:len(c.pieces)-1] {
				_, _ = io.WriteString(conn, piece) // The replies show a failure.
				time.Sleep(c.pause)
			}
			started := time.Now()
			if got := exchange(t, conn, c.pieces[len(c.pieces)-1], func() {}); got != c.want || time.Since(started) > 63*time.Second {
				t.Errorf("%s: got %q after %v", name, got, time.Since(started))
			}
		})
	}
}

func TestQuietConnectionGivesItsBuffersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, conn := connectWith(t, Limits{})
		const size = 200 << 10
		_, err := fmt.Fprintf(conn, "*2\r\n$4\r\nECHO\r\n$%d\r\n%s\r\n", size, make([]byte, size))
		if _, readErr := io.CopyN(io.Discard, conn, int64(len(fmt.Sprintf("$%d\r\n", size))+size+2)); err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		synctest.Wait()
		busy := server.memory.Noted()
		time.Sleep(3 * idlePoll)
		quiet := server.memory.Noted()
		exchange(t, conn, "QUIT\r\n", func() {})
		if synctest.Wait(); busy < 2*size || quiet > smallBytes || server.memory.Noted() != 0 {
			t.Errorf("it held %d bytes, then %d, and %d when it was closed", busy, quiet, server.memory.Noted())
		}
	})
}

func TestClientThatQuitsWithoutReadingIsNotKeptForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, conn := connectWith(t, Limits{})
		if got := exchange(t, conn, "PING\r\nQUIT\r\n", func() { time.Sleep(2 * server.limits.StallTimeout) }); got != "" {
			t.Errorf("got %q", got)
		}
	})
}

func TestReplyPastItsLimitIsAnErrorAndLosesNothing(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.server.limits.ReplyBytes = 10_000
	big, half := strings.Repeat("v", 10_001), strings.Repeat("v", 6000)
	s.say("SET big "+big, "SET half "+half, "HSET h a "+half+" b "+half, "SADD s a"+half+" b"+half, "SADD one "+big)
	const refusal = "-ERR a reply is limited to 9.8 KiB (max_reply_bytes)"
	for _, command := range []string{"GET big", "GETDEL big", "GETSET big v", "SET big v GET", "GETEX big EX 1", "MGET half half", "HGETALL h", "SMEMBERS s"} {
		if got := s.say(command, "STRLEN big", "TTL big"); got != refusal+" :10001 :-1" {
			t.Errorf("%s: got %.100q", command, got)
		}
	}
	for pipeline, want := range map[string]string{
		"HGET h a,HGET h b,HGET h c":        "$6000 half $6000 half $-1",
		"MULTI,GET half,GET half,PING,EXEC": "+OK +QUEUED +QUEUED +QUEUED *3 $6000 half " + refusal + " +PONG",
		"SPOP one":                          "$10001 half" + big[len(half):],
	} {
		if got := strings.ReplaceAll(s.say(strings.Split(pipeline, ",")...), half, "half"); got != want {
			t.Errorf("%s: got %.200q", pipeline, got)
		}
	}
}

func TestRefusedWatchStopsTheTransaction(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.server.limits.TransactionBytes = 1024
	s.expect(t, `
		WATCH `+strings.Repeat("k", 1024)+` => -ERR a transaction is limited to 1.0 KiB (max_transaction_bytes)
		MULTI
		SET k v
		EXEC => *-1
		MULTI
		SET k v
		EXEC => *1 +OK`)
}

func TestManyRefusedItemsDoNotMultiplyTheReply(t *testing.T) {
	reason := &filters.SizeError{Need: 2, Limit: 1}
	if few, many := refusalReply(reason, 1), refusalReply(reason, maxExplained+1); !strings.Contains(string(few), "max_filter_bytes") || len(many) > 24 {
		t.Errorf("got %q and %q", few, many)
	}
}
