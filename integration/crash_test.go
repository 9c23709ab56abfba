package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

var itemsFile = flag.String("items", "", "file of items, one a line, to use instead of numbered ones")

func testItems(t *testing.T) []string {
	if *itemsFile != "" {
		text, err := os.ReadFile(*itemsFile)
		noError(t, err)
		return strings.Split(strings.TrimSpace(string(text)), "\n")
	}
	return someItems(400_000)
}

// filter is one kind of filter through go-redis's own commands for it.
type filter struct {
	key    string
	add    func(*redis.Client, context.Context, []string) *redis.BoolSliceCmd
	exists func(*redis.Client, context.Context, []string) *redis.BoolSliceCmd
	scan   func(*redis.Client, context.Context, string, int64) *redis.ScanDumpCmd
	load   func(*redis.Client, context.Context, redis.ScanDump) *redis.StatusCmd
}

var bothFilters = []filter{
	{
		key: "BF",
		add: func(c *redis.Client, ctx context.Context, items []string) *redis.BoolSliceCmd {
			return c.BFMAdd(ctx, "BF", items)
		},
		exists: func(c *redis.Client, ctx context.Context, items []string) *redis.BoolSliceCmd {
			return c.BFMExists(ctx, "BF", items)
		},
		scan: (*redis.Client).BFScanDump,
		load: func(c *redis.Client, ctx context.Context, page redis.ScanDump) *redis.StatusCmd {
			return c.BFLoadChunk(ctx, "BF", page.Iter, page.Data)
		},
	},
	{
		key: "CF",
		add: func(c *redis.Client, ctx context.Context, items []string) *redis.BoolSliceCmd {
			return c.CFInsert(ctx, "CF", nil, items)
		},
		exists: func(c *redis.Client, ctx context.Context, items []string) *redis.BoolSliceCmd {
			return c.CFMExists(ctx, "CF", items)
		},
		scan: (*redis.Client).CFScanDump,
		load: func(c *redis.Client, ctx context.Context, page redis.ScanDump) *redis.StatusCmd {
			return c.CFLoadChunk(ctx, "CF", page.Iter, page.Data)
		},
	},
}

const batchSize = 250

// addFrom adds items from the acknowledged count on, until they or the server end.
func (f filter) addFrom(ctx context.Context, c *redis.Client, items []string, acknowledged *atomic.Int64) error {
	for batch := range slices.Chunk(items[acknowledged.Load():], batchSize) {
		if err := f.add(c, ctx, batch).Err(); err != nil {
			return err
		}
		acknowledged.Add(int64(len(batch)))
	}
	return nil
}

func (f filter) countPresent(t *testing.T, c *redis.Client, items []string) (n int) {
	t.Helper()
	for batch := range slices.Chunk(items, 5000) {
		present, err := f.exists(c, t.Context(), batch).Result()
		noError(t, err)
		n += len(slices.DeleteFunc(present, func(found bool) bool { return !found }))
	}
	return n
}

func (f filter) requireAll(t *testing.T, c *redis.Client, items []string) {
	t.Helper()
	if n := f.countPresent(t, c, items); n != len(items) {
		t.Fatalf("%s has %d of %d acknowledged items", f.key, n, len(items))
	}
}

func (f filter) debug(t *testing.T, c *redis.Client) string {
	t.Helper()
	reply, err := c.Do(t.Context(), f.key+".DEBUG", f.key).Result()
	noError(t, err)
	return fmt.Sprint(reply)
}

// copyTo is the stock SCANDUMP loop.
func (f filter) copyTo(t *testing.T, from, to *redis.Client, afterEach func()) {
	t.Helper()
	for iterator := int64(0); ; afterEach() {
		page, err := f.scan(from, t.Context(), f.key, iterator).Result()
		noError(t, err)
		if iterator = page.Iter; iterator == 0 {
			return
		}
		noError(t, f.load(to, t.Context(), page).Err())
	}
}

// killDuringWrites fills both filters, with checkpoints running back to back,
// and kills the daemon once both have reached a goal.
func killDuringWrites(t *testing.T, d *daemon, items []string, acknowledged []atomic.Int64, goal int) {
	client := d.client(3)
	var running sync.WaitGroup
	var killed atomic.Bool
	untilKilled := func(step func() error) {
		running.Go(func() {
			for !killed.Load() {
				if err := step(); err != nil && !killed.Swap(true) {
					t.Error(err)
				}
			}
		})
	}
	for i, f := range bothFilters {
		untilKilled(func() error {
			// Whichever filter gets to the goal first keeps writing, to no more than it.
			if done := int(acknowledged[i].Load()); done >= goal {
				return f.add(client, t.Context(), []string{fmt.Sprint("extra:", time.Now().UnixNano())}).Err()
			}
			return f.addFrom(t.Context(), client, items[:min(len(items), goal+20*batchSize)], &acknowledged[i])
		})
	}
	untilKilled(func() error { return client.Do(t.Context(), "FFKV.CHECKPOINT").Err() })
	for !killed.Load() && min(acknowledged[0].Load(), acknowledged[1].Load()) < int64(goal) {
		time.Sleep(time.Millisecond)
	}
	killed.Store(true)
	d.stop(os.Kill)
	running.Wait()
}

func TestAcknowledgedItemsSurviveKillsAndACopy(t *testing.T) {
	const kills = 6
	items := testItems(t)
	for mode, protocol := range map[string]int{"strict": 3, "everysec": 2} {
		t.Run(mode, func(t *testing.T) {
			args := []string{"--data-dir", t.TempDir(), "--durability", mode}
			acknowledged := make([]atomic.Int64, len(bothFilters))
			source := start(t, args...)
			for round := 1; round <= kills; round++ {
				killDuringWrites(t, source, items, acknowledged, len(items)*round/(kills+2))
				source = start(t, args...)
				for i, f := range bothFilters {
					f.requireAll(t, source.client(protocol), items[:acknowledged[i].Load()])
				}
			}

			targetArgs := []string{"--data-dir", t.TempDir(), "--durability", mode}
			for i, f := range bothFilters {
				target := start(t, targetArgs...)
				from, to := source.client(protocol), target.client(protocol)
				before, written := items[:acknowledged[i].Load()], make(chan error)
				go func() { written <- f.addFrom(t.Context(), from, items, &acknowledged[i]) }()
				f.copyTo(t, from, to, func() { // So that writes go on even if that one is through.
					noError(t, f.add(from, t.Context(), []string{fmt.Sprint("late:", time.Now().UnixNano())}).Err())
				})
				noError(t, <-written)
				f.requireAll(t, from, items)

				copied := f.debug(t, to)
				target.stop(os.Kill)
				target = start(t, targetArgs...)
				f.requireAll(t, target.client(protocol), before)
				if got := f.debug(t, target.client(protocol)); got != copied {
					t.Errorf("after a restart: %s\nbefore: %s", got, copied)
				}
				target.stop(os.Interrupt)
				t.Logf("%s: %d items, %d of them copied", f.key, len(items), len(before))
			}
		})
	}
}

func TestGoRedisReadsInfoAndCopiesKeepTheirDigest(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		from, to, items := start(t).client(protocol), start(t).client(protocol), testItems(t)[:5000]
		for _, f := range bothFilters {
			noError(t, f.addFrom(t.Context(), from, items, new(atomic.Int64)))
			f.copyTo(t, from, to, func() {})
			if want, got := f.debug(t, from), f.debug(t, to); got != want || !strings.Contains(got, "digest:") {
				t.Errorf("the copy: %s\nthe source: %s", got, want)
			}
		}
		bloom, err := to.BFInfo(t.Context(), "BF").Result()
		noError(t, err)
		cuckoo, err := to.CFInfo(t.Context(), "CF").Result()
		noError(t, err)
		if bloom.Capacity != 6300 || bloom.ExpansionRate != 2 || cuckoo.NumItemsInserted != 5000 || cuckoo.NumFilters != 3 {
			t.Errorf("got %+v and %+v", bloom, cuckoo)
		}
	}
}
