package integration

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestOneItemRepeatedBlocksNoOther(t *testing.T) {
	const copies = 100_000
	dir, ctx := t.TempDir(), t.Context()
	d := start(t, "--data-dir", dir)
	repeat := func(command string) {
		t.Helper()
		_, err := d.client(3).Pipelined(ctx, func(p redis.Pipeliner) error {
			for range copies {
				p.Do(ctx, command, "k", "x")
			}
			return nil
		})
		noError(t, err)
	}
	runSteps(t, []string{"-p", d.port()}, cliStep{"CF.RESERVE k 1024 EXPANSION 2 SEED 1", outcome{stdout: "OK\n"}})
	repeat("CF.ADD")
	d.stop(os.Kill)

	d = start(t, "--data-dir", dir)
	if info, err := d.client(3).CFInfo(ctx, "k").Result(); err != nil || info.NumFilters != 1 || info.Size > 4096 {
		t.Errorf("got %+v, %v", info, err)
	}
	runSteps(t, []string{"-p", d.port()}, cliStep{"CF.COUNT k x", outcome{stdout: "100000\n"}}, cliStep{"CF.ADD k y", outcome{stdout: "1\n"}})
	repeat("CF.DEL")
	runSteps(t, []string{"-p", d.port()}, cliStep{"CF.COUNT k x", outcome{stdout: "0\n"}}, cliStep{"CF.COUNT k y", outcome{stdout: "1\n"}})
}

func TestWindowsCountDowntimeAndMergesSurviveAKill(t *testing.T) {
	dir := t.TempDir()
	d := start(t, "--data-dir", dir)
	ok, added := outcome{stdout: "OK\n"}, outcome{stdout: "1\n"}
	runSteps(t, []string{"-p", d.port()},
		cliStep{"BF.RESERVE hour 0.001 1000 WINDOW 3600", ok}, cliStep{"BF.ADD hour a", added},
		cliStep{"BF.RESERVE second 0.001 1000 WINDOW 1", ok}, cliStep{"BF.ADD second a", added},
		cliStep{"BF.INSERT monday SEED 7 ITEMS a", added}, cliStep{"BF.INSERT tuesday SEED 7 ITEMS b", added},
		cliStep{"BF.MERGE week monday tuesday", ok}, cliStep{"DEL monday", added},
	)
	d.stop(os.Kill)
	time.Sleep(1500 * time.Millisecond)

	d = start(t, "--data-dir", dir)
	for key, want := range map[string][]bool{"hour": {true, false}, "second": {false, false}, "week": {true, true}} {
		if got, err := d.client(3).BFMExists(t.Context(), key, "a", "b").Result(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", key, got, err)
		}
	}
	runSteps(t, d.flags(), cliStep{"BF.CARD second", outcome{stdout: "0\n"}}, cliStep{"BF.CARD hour", added})
	stats := redis.NewMapStringInterfaceCmd(t.Context(), "BF.STATS", "hour")
	if err := d.client(3).Process(t.Context(), stats); err != nil || stats.Val()["error_rate"] != 0.001 || stats.Val()["window_seconds"] != int64(3600) {
		t.Errorf("got %v, %v", stats.Val(), err)
	}
}
