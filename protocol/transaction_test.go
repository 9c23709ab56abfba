package protocol

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

func TestWatchSeesEveryKindOfChangeAndNothingElse(t *testing.T) {
	for change, aborts := range map[string]bool{
		"SET s v": true, "APPEND s x": true, "HSET h f w": true, "SPOP m": true, "BF.ADD b y": true, "CF.DEL c x": true,
		"EXPIRE b 9": true, "RENAME s other": true, "RENAME unwatched s": true, "COPY unwatched missing": true, "FLUSHALL": true,
		"BF.MERGE missing b": true, "SELECT 1,SET k v,COPY k missing DB 0": true, "SET missing v,DEL missing": true,
		"SADD m x": false, "SREM m y": false, "SETNX s w": false, "PERSIST s": false, "DEL missing": false, "COPY s other": false,
		"SELECT 1,SET s v,FLUSHDB": false, "INCR s": false, "BF.SCANDUMP b 0": false, "RENAME s s": false,
	} {
		s := newTestSession(t, engine.Options{})
		s.say("MSET s v unwatched v", "HSET h f v", "SADD m x", "BF.ADD b x", "CF.ADD c x", "WATCH s h m b c missing", "SELECT 2")
		newSession(s.server).say(strings.Split(change, ",")...)
		got := s.say("MULTI", "EXEC")
		if keys, bytes := s.server.engine.Watched(); got != map[bool]string{true: "+OK *-1", false: "+OK *0"}[aborts] || keys != 0 || bytes != 0 {
			t.Errorf("after %s: got %q, with %d keys still watched", change, got, keys)
		}
	}
}

// The bubble's time stands still, so no sweep gets to the key first.
func TestWatchSeesAKeyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts, now := manualClock()
		s := newTestSession(t, opts)
		s.say("SET before v PX 1", "SET after v PX 2")
		synctest.Wait()
		now.Add(1)
		s.expect(t, "WATCH before \n MULTI \n EXEC => *0 \n WATCH after \n SELECT 1")
		now.Add(1)
		s.expect(t, "MULTI \n EXEC => *-1")
	})
}

func TestCommandsThatLockForThemselvesWorkInATransaction(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := newTestSession(t, engine.Options{FS: withoutLinks(fs), Dir: "/data", Durability: engine.EverySec})
	s.say("CF.INSERT c ITEMS " + words("item", 5000))
	var loads []string
	for iterator := "0"; iterator != "0" || loads == nil; {
		reply := strings.Fields(s.say("MULTI", "CF.SCANDUMP c "+iterator, "EXEC"))
		if iterator = reply[4][1:]; iterator != "0" {
			loads = append(loads, "CF.LOADCHUNK copy "+iterator+" "+reply[6])
		}
	}
	// Checkpoints and other loads take the same locks, in their own order.
	var others sync.WaitGroup
	for _, commands := range [][]string{{"SET other v", "SAVE"}, append([]string{"SELECT 1", "DEL copy"}, loads...)} {
		others.Go(func() {
			for other, i := newSession(s.server), 0; i < 30; i++ {
				other.say(commands...)
			}
		})
	}
	load := func(marker int) {
		script := append(append([]string{"MULTI", "DEL copy"}, loads...), "CF.COMPACT copy", "CF.DEBUG copy", "SCAN 0", "INFO", "BGSAVE")
		if got := s.say(append(script, fmt.Sprint("CF.ADD copy ", marker), "EXEC")...); strings.Contains(got, " -") {
			t.Errorf("got %s", got)
		}
	}
	for i := range 30 {
		load(i)
	}
	others.Wait()
	load(30)
	if err := s.db.Wait(); err != nil {
		t.Fatal(err)
	}
	restarted := newTestSession(t, engine.Options{FS: fs.CrashClone(vfs.CrashCloneCfg{}), Dir: "/data"})
	if got, want := restarted.say("CF.DEBUG copy"), s.say("CF.DEBUG copy"); got != want {
		t.Errorf("after a power loss: got %s, want %s", got, want)
	}
	s.expect(t, "MULTI \n SAVE => -ERR Command not allowed inside a transaction \n EXEC => -EXECABORT Transaction discarded because of previous errors.")
}

// The log is synced in the middle of the transaction, where EXPIRE reads the clock.
func TestACrashKeepsAllOfATransactionOrNone(t *testing.T) {
	fs := vfs.NewCrashableMem()
	var midway atomic.Pointer[func()]
	s := newTestSession(t, engine.Options{FS: fs, Dir: "/data", Clock: func() filters.Instant {
		if crash := midway.Swap(nil); crash != nil {
			(*crash)()
		}
		return filters.Instant{}
	}})
	requireKeys := func(synced *session, want string) {
		if err := synced.db.Wait(); err != nil {
			t.Fatal(err)
		}
		restarted := newTestSession(t, engine.Options{FS: fs.CrashClone(vfs.CrashCloneCfg{}), Dir: "/data"})
		restarted.expect(t, "EXISTS earlier => :1 \n EXISTS filter ids => "+want)
	}
	other := newSession(s.server)
	other.say("SET earlier v")
	midway.Store(new(func() { requireKeys(other, ":0") }))
	s.say("MULTI", "CF.ADD filter a", "EXPIRE missing 1", "SADD ids a", "EXEC")
	if requireKeys(s, ":2"); midway.Load() != nil {
		t.Error("no crash came midway")
	}
}

func TestQueuedCommandsOutliveTheirRequest(t *testing.T) {
	s, commands := newTestSession(t, engine.Options{}), split("MULTI", "SET key value")
	s.execute(commands, false)
	for _, arg := range commands[1] {
		clear(arg)
	}
	s.expect(t, "EXEC => *1 +OK \n GET key => $5 value")
}

// withoutLinks makes Pebble copy: MemFS.Link can deadlock with a concurrent CrashClone.
func withoutLinks(fs vfs.FS) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpLink {
			return errors.ErrUnsupported
		}
		return nil
	}))
}

func TestTransactionPastItsLimitIsRefusedWhole(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.server.limits.TransactionBytes = 1024
	s.expect(t, `
		MULTI
		SET a v
		SET b `+strings.Repeat("v", 1024)+` => -ERR a transaction is limited to 1.0 KiB (max_transaction_bytes)
		SET c v
		EXEC => -EXECABORT Transaction discarded because of previous errors.
		DBSIZE => :0`)
}

func TestAFlushIsNoChangeToAWatchedKeyThatIsMissing(t *testing.T) {
	requireReplies(t, newTestSession(t, engine.Options{}), "SET other v, WATCH k, FLUSHDB, MULTI, EXEC", "+OK +OK +OK +OK *0",
		"SET k v, WATCH k, FLUSHDB, MULTI, EXEC", "+OK +OK +OK +OK *-1")
}
