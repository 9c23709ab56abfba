package integration

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/ffkv/ffkv/protocol/resp"
)

func TestShutdownEndsOnceTheDirectoryIsFree(t *testing.T) {
	dir := t.TempDir()
	d := start(t, "--data-dir", dir)
	runSteps(t, []string{"-p", d.port()}, cliStep{"SET k v", outcome{stdout: "OK\n"}}, cliStep{"SHUTDOWN NOSAVE", outcome{stdout: "OK\n"}})
	runSteps(t, []string{"--data-dir", dir}, cliStep{"GET k", outcome{stdout: "v\n"}})
	<-d.exited
	expect(t, "the exit status", 0)(d.cmd.ProcessState.ExitCode(), nil)
}

func TestShutdownWaitsForNoClientAndForASaveThatWasAskedFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := start(t, "--data-dir", dir)
	noError(t, d.client(2).Set(t.Context(), "big", strings.Repeat("x", 1<<20), 0).Err())
	moved := filepath.Join(dir, "moved")
	noError(t, errors.Join(os.Rename(filepath.Join(dir, "checkpoint"), moved), os.WriteFile(filepath.Join(dir, "checkpoint"), nil, 0o600)))
	runSteps(t, []string{"-p", d.port()},
		cliStep{"SHUTDOWN SAVE", outcome{"", "checkpoint failed", 1}}, cliStep{"SHUTDOWN SAVE NOSAVE", outcome{"", "syntax error", 1}})
	noError(t, errors.Join(os.Remove(filepath.Join(dir, "checkpoint")), os.Rename(moved, filepath.Join(dir, "checkpoint"))))

	_, err := io.WriteString(d.dial(), strings.Repeat("GET big\r\n", 30)+"SHUTDOWN SAVE\r\n")
	<-d.exited
	expect(t, "the exit status", 0)(d.cmd.ProcessState.ExitCode(), err)
}

func TestBackgroundSaveWritesACheckpoint(t *testing.T) {
	d := start(t, "--data-dir", t.TempDir())
	c, ctx := d.client(2), t.Context()
	noError(t, c.Set(ctx, "k", "v", 0).Err())
	started := c.LastSave(ctx).Val()
	eventually(t, "a second passed", func() bool { return c.Time(ctx).Val().Unix() > started })
	expect(t, "LASTSAVE with no checkpoint", started)(c.LastSave(ctx).Result())
	expect(t, "BGSAVE", "Background saving started")(c.BgSave(ctx).Result())
	eventually(t, "LASTSAVE moved on", func() bool { return c.LastSave(ctx).Val() > started })
	eventually(t, "the checkpoint was logged", func() bool { return strings.Contains(d.logged(), "checkpoint: keys=1") })
	expect(t, "INFO", "0")(c.InfoMap(ctx, "persistence").Item("Persistence", "rdb_bgsave_in_progress"), nil)
}

func TestClientsCanBeListedAndKilled(t *testing.T) {
	d := start(t)
	admin, conn, ctx := d.client(2), d.dial(), t.Context()
	victim := resp.NewClient(conn)
	for _, command := range []string{"CLIENT SETNAME victim", "SELECT 3", "WATCH k", "MULTI", "SET k v"} {
		_, err := victim.Do(strings.Fields(command)...)
		noError(t, err)
	}
	list, err := admin.ClientList(ctx).Result()
	first, _, _ := strings.Cut(list, "\n")
	for _, field := range []string{"addr=" + conn.LocalAddr().String(), "name=victim", "db=3", "flags=x", "multi=1", "watch=1"} {
		expect(t, field+" in "+list, true)(strings.Contains(list, " "+field+" "), err)
	}
	id := strings.TrimPrefix(strings.Fields(first)[0], "id=")
	expect(t, "a kill that matches none", int64(0))(admin.ClientKillByFilter(ctx, "ID", id, "MAXAGE", "100000").Result())
	expect(t, "a kill at another port", int64(0))(admin.ClientKillByFilter(ctx, "LADDR", "127.0.0.1:1").Result())
	expect(t, "a kill of all others", int64(1))(admin.ClientKillByFilter(ctx, "TYPE", "normal", "LADDR", d.address).Result())
	rest, err := io.ReadAll(conn)
	expect(t, "what the victim still gets", "")(string(rest), err)
	expect(t, "the clients that are left", 1)(strings.Count(admin.ClientList(ctx).Val(), "\n"), nil)
	eventually(t, "its watch ended", func() bool { return admin.InfoMap(ctx).Item("Stats", "tracking_total_items") == "0" })
	expect(t, "a kill of itself", int64(1))(admin.ClientKillByFilter(ctx, "USER", "default", "SKIPME", "no").Result())
}

// Every transaction changes four keys of four types alike, so half of one would show.
func TestTransactionsSurviveKillsWhole(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	var acknowledged, ids atomic.Int64
	for round := int64(1); round <= 5; round++ {
		d := start(t, "--data-dir", dir, "--checkpoint-wal-bytes", "32KiB", "--durability", []string{"strict", "everysec"}[round%2])
		c := d.client(3)
		logins, _ := c.Get(ctx, "logins").Int64()
		if logins < acknowledged.Load() {
			t.Fatalf("%d of %d logins are left", logins, acknowledged.Load())
		}
		expect(t, "the set", logins)(c.SCard(ctx, "ids").Result())
		expect(t, "the filter", logins)(c.CFCount(ctx, "filter", "item").Result())
		expect(t, "the keys", logins+min(logins, 3))(c.DBSize(ctx).Result())

		var running sync.WaitGroup
		for range 4 {
			running.Go(func() {
				for login(t, c, strconv.FormatInt(ids.Add(1), 10)) == nil {
					acknowledged.Add(1)
				}
			})
		}
		eventually(t, "logins went on", func() bool { return acknowledged.Load() > 1500*round })
		d.stop(os.Kill)
		running.Wait()
	}
}

func login(t *testing.T, c *redis.Client, id string) error {
	ctx := t.Context()
	_, err := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
		p.Incr(ctx, "logins")
		p.HSet(ctx, "session:"+id, "user", id)
		p.SAdd(ctx, "ids", id)
		return p.CFAdd(ctx, "filter", "item").Err()
	})
	return err
}
