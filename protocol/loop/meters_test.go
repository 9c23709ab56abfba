package loop

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLanesFollowTheLoad(t *testing.T) {
	const round = 100 * time.Microsecond
	for name, c := range map[string]struct {
		lanes        int
		took, waited time.Duration // in each lane, of every 100 µs
		want         int
	}{
		"light":               {1, 40 * time.Microsecond, 0, 0},
		"full":                {1, 95 * time.Microsecond, 0, 2},
		"many full":           {8, 99 * time.Microsecond, 0, 16},
		"full of syncs":       {1, round, 30 * time.Microsecond, 0},
		"just split":          {2, 30 * time.Microsecond, 0, 0},
		"quiet again":         {2, 10 * time.Microsecond, 0, 1},
		"many, full of syncs": {4, round, 50 * time.Microsecond, 3},
	} {
		var m loadMeter
		got := 0
		for now := round; now <= reviewTime; now += round {
			for range c.lanes {
				got += m.note(c.took, c.waited, now, c.lanes)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %d", name, got)
		}
	}
}

func TestOnlyASlowLogIsLeftToGoroutinesAndOnlyWhileItIsSlow(t *testing.T) {
	var m waitMeter
	if m.noteRound(time.Second, 0); !m.areBrief(0) {
		t.Error("one long wait was enough")
	}
	for range 10 {
		m.noteRound(2*briefWait, 0)
	}
	if m.noteGoroutine(hopefulWait); m.areBrief(time.Hour) {
		t.Error("rounds try again, although the log is still slow")
	}
	if m.noteGoroutine(briefWait); m.areBrief(retryTime-1) || !m.areBrief(retryTime) {
		t.Error("rounds do not try again after retryTime")
	}
	if m.noteRound(briefWait/5, retryTime); !m.areBrief(retryTime) {
		t.Error("a brief wait did not end that")
	}
}

func TestWatchdogSeesOnlyALongRoundAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		w := watchdog{stuck: func() { calls.Add(1) }}
		round := func(took time.Duration) int64 {
			w.start()
			time.Sleep(took)
			synctest.Wait()
			w.finish()
			return calls.Swap(0)
		}
		for range 20 {
			if round(patience*9/10) != 0 {
				t.Fatal("a short round was taken for stuck")
			}
		}
		if first, later := round(2*patience), round(5*patience); first != 1 || later < 4 {
			t.Errorf("got %d and %d calls", first, later)
		}
		time.Sleep(3 * patience)
		if synctest.Wait(); w.armed || calls.Load() != 0 {
			t.Error("it goes on looking at an idle runner")
		}
	})
}
