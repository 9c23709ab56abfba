package integration

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
)

func expect[T comparable](t *testing.T, what string, want T) func(got T, err error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || got != want {
			t.Fatalf("%s: got %v and error %v, want %v", what, got, err, want)
		}
	}
}

// eventually waits for what a server does unasked. The deadline only ends a hang.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience / 4); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func (d *daemon) stockGoRedis() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: d.address})
	d.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (d *daemon) stockRueidis() rueidis.Client {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{d.address}})
	noError(d.t, err)
	d.t.Cleanup(client.Close)
	return client
}

func someItems(n int) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprint("item:", i))
	}
	return items
}

func TestGoRedisRunsASessionManager(t *testing.T) {
	c, ctx := start(t, "--data-dir", t.TempDir()).stockGoRedis(), t.Context()
	_, err := c.TxPipelined(ctx, func(login redis.Pipeliner) error {
		login.HSet(ctx, "session:a", "user", "alice", "role", "admin")
		login.Expire(ctx, "session:a", time.Hour)
		return login.CFAdd(ctx, "sessions", "a").Err()
	})
	noError(t, err)

	request := c.Pipeline()
	maybe, exists, user := request.CFExists(ctx, "sessions", "a"), request.Exists(ctx, "session:a"), request.HGetAll(ctx, "session:a")
	_, err = request.Exec(ctx)
	expect(t, "a request", "true 1 map[role:admin user:alice]")(fmt.Sprint(maybe.Val(), exists.Val(), user.Val()), err)
	expect(t, "the time to live", true)(c.TTL(ctx, "session:a").Val() > 50*time.Minute, nil)

	logOut := func(meanwhile func()) error {
		return c.Watch(ctx, func(tx *redis.Tx) error {
			meanwhile()
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Del(ctx, "session:a")
				return p.CFDel(ctx, "sessions", "a").Err()
			})
			return err
		}, "session:a")
	}
	err = logOut(func() { c.HIncrBy(ctx, "session:a", "requests", 1) })
	expect(t, "a logout that met a write", true)(errors.Is(err, redis.TxFailedErr), nil)
	expect(t, "the filter after it", true)(c.CFExists(ctx, "sessions", "a").Result())
	noError(t, logOut(func() {}))
	expect(t, "the filter after a logout", false)(c.CFExists(ctx, "sessions", "a").Result())
	expect(t, "the keys after a logout", int64(1))(c.DBSize(ctx).Result())
}

func TestGoRedisCopiesFiltersAndReadsWhatTheServerSaysOfItself(t *testing.T) {
	from, to, ctx, items := start(t).stockGoRedis(), start(t).stockGoRedis(), t.Context(), someItems(100_000)
	for _, f := range bothFilters {
		noError(t, f.add(from, ctx, items).Err())
		f.copyTo(t, from, to, func() {})
		f.requireAll(t, to, items)
		expect(t, "the copy", f.debug(t, from))(f.debug(t, to), nil)
	}
	commands, err := to.Command(ctx).Result()
	noError(t, err)
	expect(t, "COMMAND", "-3 1 -1 2 false, 3 1 1 1 true")(fmt.Sprintf("%s, %s", shapeOf(commands["mset"]), shapeOf(commands["bf.exists"])), nil)
	maps.DeleteFunc(commands, func(name string, _ *redis.CommandInfo) bool { return strings.Contains(name, "|") })
	expect(t, "COMMAND COUNT", len(commands))(to.Do(ctx, "COMMAND", "COUNT").Int())
	client, err := to.ClientInfo(ctx).Result()
	noError(t, err)
	expect(t, "CLIENT INFO", "3 go-redis")(fmt.Sprintf("%d %.8s", client.Resp, client.LibName), nil)
	info, err := to.InfoMap(ctx).Result()
	expect(t, "INFO", "keys=2,expires=0,avg_ttl=0")(info["Keyspace"]["db0"], err)
	settings, err := to.ConfigGet(ctx, "*-filter-*").Result()
	expect(t, "CONFIG GET", "map[max-filter-bytes:64MiB]")(fmt.Sprint(settings), err)
}

func shapeOf(c *redis.CommandInfo) string {
	return fmt.Sprint(c.Arity, c.FirstKeyPos, c.LastKeyPos, c.StepCount, c.ReadOnly)
}

func TestRueidisRunsPipelinesTransactionsAndADump(t *testing.T) {
	c, ctx, items := start(t, "--data-dir", t.TempDir()).stockRueidis(), t.Context(), someItems(100_000)
	var adds rueidis.Commands
	for some := range slices.Chunk(items, 1000) {
		adds = append(adds, c.B().BfMadd().Key("seen").Item(some...).Build())
	}
	for _, reply := range c.DoMulti(ctx, adds...) {
		noError(t, reply.Error())
	}

	noError(t, c.Dedicated(func(c rueidis.DedicatedClient) error {
		noError(t, c.Do(ctx, c.B().Watch().Key("members").Build()).Error())
		replies, err := c.DoMulti(ctx, c.B().Multi().Build(), c.B().Sadd().Key("members").Member("a").Build(),
			c.B().CfAdd().Key("filter").Item("a").Build(), c.B().Exec().Build())[3].ToArray()
		noError(t, err)
		expect(t, "SADD", int64(1))(replies[0].AsInt64())
		expect(t, "CF.ADD", true)(replies[1].AsBool())
		return nil
	}))

	for iterator := int64(0); ; {
		page, err := c.Do(ctx, c.B().BfScandump().Key("seen").Iterator(iterator).Build()).ToArray()
		noError(t, err)
		if iterator, _ = page[0].AsInt64(); iterator == 0 {
			break
		}
		chunk, _ := page[1].ToString()
		noError(t, c.Do(ctx, c.B().BfLoadchunk().Key("copy").Iterator(iterator).Data(chunk).Build()).Error())
	}
	present, err := c.Do(ctx, c.B().BfMexists().Key("copy").Item(items...).Build()).AsBoolSlice()
	expect(t, "the copy", true)(len(present) == len(items) && !slices.Contains(present, false), err)
}

// An invalidation that overtook its reply, or was lost, would leave a false negative in the cache.
func TestRueidisCacheSeesAnAddOfAnotherConnection(t *testing.T) {
	d := start(t, "--data-dir", t.TempDir())
	c, writer, ctx := d.stockRueidis(), d.client(3), t.Context()
	cached := func(key, item string) rueidis.RedisResult {
		return c.DoCache(ctx, c.B().BfExists().Key(key).Item(item).Cache(), time.Hour)
	}
	present := func(key, item string) bool {
		found, err := cached(key, item).AsBool()
		noError(t, err)
		return found
	}
	expect(t, "a new item", false)(present("seen", "a"), nil)
	expect(t, "the cache's use", true)(cached("seen", "a").IsCacheHit(), nil)
	noError(t, writer.BFAdd(ctx, "seen", "a").Err())
	eventually(t, "the cache saw the add", func() bool { return present("seen", "a") })
	noError(t, writer.FlushAll(ctx).Err())
	eventually(t, "the cache saw the flush", func() bool { return !present("seen", "a") })

	for _, item := range someItems(300) {
		var adding sync.WaitGroup
		adding.Go(func() { writer.BFAdd(ctx, "raced", item) })
		eventually(t, "the cache saw an add that raced its read", func() bool { return present("raced", item) })
		adding.Wait()
	}
}
