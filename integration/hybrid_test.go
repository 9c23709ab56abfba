package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func startHybrid(t *testing.T, dir string) *daemon {
	return start(t, "--data-dir", dir, "--storage", "hybrid", "--durability", "everysec", "--cache-bytes", "16MiB", "--max-memory", fmt.Sprint(memoryLimit))
}

// fillBeyondMemory stores a hash and strings, each of which would not fit the limit alone.
func fillBeyondMemory(t *testing.T, d *daemon) {
	c, random, value := d.client(2), rand.NewChaCha8([32]byte{}), make([]byte, 2000)
	for round := range 300 {
		pairs := []string{}
		for _, name := range words("name", round, 100) {
			_, _ = random.Read(value) // It never fails.
			pairs = append(pairs, name, string(value))
		}
		noError(t, send(t, c, append([]string{"MSET"}, pairs...), append([]string{"HSET", "hash"}, pairs...)))
	}
}

func TestDataBeyondMemoryIsServedBackedUpRestoredAndMigrated(t *testing.T) {
	t.Parallel()
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	source, restored, migrated := startHybrid(t, dir), startHybrid(t, t.TempDir()), startHybrid(t, t.TempDir())
	fillBeyondMemory(t, source)
	fillMixed(t, source.flags())
	succeed(t, source.flags(), "backup", file)
	succeed(t, restored.flags(), "restore", file)
	succeed(t, source.flags(), "migrate", "--to", "redis://"+migrated.address)
	want := listing(t, source.flags())
	for _, d := range []*daemon{source, restored, migrated} {
		requireListing(t, d.flags(), want)
		d.requireWithinLimit(1)
	}
	requireContains(t, succeed(t, source.flags(), "INFO"), "ffkv_storage:hybrid", "ffkv_cache_limit_bytes:16777216", "db0:keys=30006,expires=2")

	source.stop(os.Kill)
	refused := finish(t, daemonCommand(t, "--data-dir", dir, "--max-memory", fmt.Sprint(memoryLimit)))
	if refused.status != 1 || !strings.Contains(refused.stderr, "--storage hybrid") {
		t.Errorf("got %+v", refused)
	}
	if runtime.GOOS == "linux" && !hasRaceDetector() {
		copied := filepath.Join(t.TempDir(), "data")
		for _, args := range [][]string{{"restore", file, "--data-dir", copied, "--max-memory", "48MiB"}, {"verify", file}, {"--data-dir", dir, "HLEN", "hash"}} {
			if peak := peakMemory(t, nil, args...); peak > 110<<20 {
				t.Errorf("%s took %d MiB", args, peak>>20)
			}
		}
	}
	requireListing(t, start(t, "--data-dir", dir).flags(), want)
}

func TestHybridStorageNeedsADirectoryAndRoomForItsCache(t *testing.T) {
	for want, args := range map[string][]string{
		"--data-dir":            {"--storage", "hybrid"},
		"half of max_memory":    {"--storage", "hybrid", "--data-dir", t.TempDir(), "--max-memory", "300MiB"},
		"want memory or hybrid": {"--storage", "disk"},
	} {
		if got := finish(t, daemonCommand(t, args...)); got.status != 2 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v", args, got)
		}
	}
}

func TestTheManualsFilterInFrontOfASetWorks(t *testing.T) {
	d := start(t, "--data-dir", t.TempDir(), "--storage", "hybrid")
	expect(t, "the answers", "OK\n1\n0\n")(runScript(t, t.TempDir(), shellBlocks(t, "../docs/hybrid.md")[0], "PORT="+d.port()).stdout, nil)
	runSteps(t, d.flags(), cliStep{"CF.COUNT users:filter alice", outcome{stdout: "1\n"}}, cliStep{"CF.COUNT users:filter bob", outcome{stdout: "0\n"}})
}
