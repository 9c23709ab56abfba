package protocol

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ffkv/ffkv/engine"
)

func TestSlowlogShowsCommandsAndKeysAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newTestServer(t, engine.Options{})
		brake := server.engine.NewWatcher(func(engine.Change) { time.Sleep(time.Second) })
		quick := slices.Repeat([]string{"GET a", "GET b"}, 10)
		// run makes the one change to the key "slow" take a second, and returns the entry.
		run := func(s *session, lines ...string) string {
			s.say("SLOWLOG RESET")
			brake.Add(0, []byte("slow"))
			s.say(lines...)
			entries, _ := server.slowlog.read()
			if len(entries) != 1 || entries[0].took != time.Second {
				t.Fatalf("%q: got %+v", lines, entries)
			}
			return strings.Join(entries[0].words, " ")
		}
		pipeline, wary := slices.Concat(quick, []string{"SET slow secret"}, quick), newSession(server)
		for _, c := range [][2]string{
			{run(newSession(server), "MSET a secret slow secret"), "MSET a slow ... (2 more arguments)"},
			{run(newSession(server), "DEL "+strings.Repeat("k", 200)+" slow 3 4 5 6 7 8 9"), "DEL " + strings.Repeat("k", 128) + "... (72 more bytes) slow 3 4 5 6 7 8 ... (1 more arguments)"},
			{run(newSession(server), "BF.ADD slow secret", "BF.ADD slow b"), "BF.ADD slow ... (1 more arguments) (timed with the next 1 commands of a pipeline)"},
			{run(newSession(server), slices.Concat(quick, []string{"COPY a slow REPLACE"}, quick)...), "COPY a slow ... (1 more arguments)"},
			{run(newSession(server), "MULTI", "SET slow secret", "EXEC", "GET a"), "EXEC"},
			{run(wary, pipeline...), "GET a (timed with the next 15 commands of a pipeline)"},
			{run(wary, pipeline...), "SET slow ... (1 more arguments)"},
		} {
			if c[0] != c[1] {
				t.Errorf("got %q, want %q", c[0], c[1])
			}
		}

		for range 2 * maxSlowEntries {
			brake.Add(0, []byte("slow"))
			wary.say("DEL slow", "SET slow v")
		}
		requireReplies(t, wary, "SLOWLOG LEN", ":128", "SLOWLOG GET", "*10 *6 :262 ", "SLOWLOG GET -1", "*128", "SLOWLOG GET -2", "-ERR",
			"SLOWLOG GET 1", "*1 *6 :262 :946685063 :1000000 *2 $3 DEL $4 slow $0  $0")
	})
}
