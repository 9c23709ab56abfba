package integration

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/redis/go-redis/v9"
)

const memoryLimit = 48 << 20

func isOOM(err error) bool { return err != nil && strings.Contains(err.Error(), "OOM ") }

func words(prefix string, round, n int) (all []string) {
	for i := range n {
		all = append(all, prefix+strconv.Itoa(round*n+i))
	}
	return all
}

// arguments are in the type that go-redis dictates.
func arguments(words []string) (args []any) {
	for _, word := range words {
		args = append(args, word)
	}
	return args
}

// send returns the first error, also from inside an array.
func send(t *testing.T, c redis.Cmdable, commands ...[]string) (first error) {
	pipe := c.Pipeline()
	for _, command := range commands {
		pipe.Do(t.Context(), arguments(command)...)
	}
	replies, first := pipe.Exec(t.Context())
	for _, reply := range replies {
		values, _ := reply.(*redis.Cmd).Val().([]any)
		for _, value := range values {
			if err, ok := value.(error); ok {
				first = cmp.Or(first, err)
			}
		}
	}
	return first
}

func forEach(keys []string, name string, rest ...string) (commands [][]string) {
	for _, key := range keys {
		commands = append(commands, append([]string{name, key}, rest...))
	}
	return commands
}

func one(words ...string) [][]string { return [][]string{words} }

// requireWithinLimit allows for the two headrooms, for the program itself, for a burst that
// outruns the collector, and for the connections.
func (d *daemon) requireWithinLimit(connections int) {
	if runtime.GOOS != "linux" || hasRaceDetector() {
		return
	}
	process, err := procfs.NewProc(d.cmd.Process.Pid)
	noError(d.t, err)
	status, err := process.NewStatus()
	noError(d.t, err)
	if d.t.Logf("peak of %d MiB", status.VmHWM>>20); status.VmHWM > uint64(memoryLimit+(16+25+40)<<20+connections*128<<10) {
		d.t.Error("that is too much")
	}
}

func usedMemory(t *testing.T, c *redis.Client) int {
	used, err := strconv.Atoi(c.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
	noError(t, err)
	return used
}

func TestEveryWayToGrowEndsInOOM(t *testing.T) {
	large, medium := strings.Repeat("v", 1<<20), strings.Repeat("v", 100)
	for name, grow := range map[string]func(round int) [][]string{
		"small keys": func(i int) [][]string { return forEach(words("k", i, 2000), "SET", medium) },
		"deadlines":  func(i int) [][]string { return forEach(words("k", i, 2000), "SET", "v", "EX", "1000") },
		"large keys": func(i int) [][]string { return forEach(words("k", i, 1), "SET", large) },
		"long names": func(i int) [][]string {
			return [][]string{{"SET", "k", "v"}, {"RENAME", "k", fmt.Sprint(i, large[:20_000])}}
		},
		"one string": func(int) [][]string { return one("APPEND", "k", large) },
		"one hash":   func(i int) [][]string { return one(append([]string{"HSET", "k"}, words("f", i, 4000)...)...) },
		"one set":    func(i int) [][]string { return one(append([]string{"SADD", "k"}, words("m", i, 4000)...)...) },
		"small sets": func(i int) [][]string { return forEach(words("k", i, 2000), "SADD", "a", "b") },
		"filters":    func(i int) [][]string { return forEach(words("k", i, 2000), "BF.ADD", "a") },
		"reserves":   func(i int) [][]string { return forEach(words("k", i, 1), "CF.RESERVE", "1000000") },
		"Bloom growth": func(i int) [][]string {
			return forEach(words("k", i, 1), "BF.INSERT", append([]string{"CAPACITY", "100", "EXPANSION", "20000", "ITEMS"}, words("i", i, 300)...)...)
		},
		"Cuckoo growth": func(i int) [][]string {
			return append(forEach(words("k", i, 1), "CF.RESERVE", "100", "EXPANSION", "16384"),
				forEach(words("k", i, 1), "CF.INSERT", append([]string{"ITEMS"}, words("i", i, 400)...)...)...)
		},
		"copies": func(i int) [][]string {
			return [][]string{{"BF.INSERT", "k", "CAPACITY", "1000000", "ITEMS", "a"}, {"COPY", "k", fmt.Sprint(i)}}
		},
		"copies in a transaction": func(int) [][]string {
			commands := [][]string{{"BF.INSERT", "k", "CAPACITY", "1000000", "ITEMS", "a"}, {"MULTI"}}
			for _, key := range words("", 0, 200) {
				commands = append(commands, []string{"COPY", "k", key})
			}
			return append(commands, []string{"EXEC"})
		},
		"reserves in a transaction": func(i int) [][]string {
			return slices.Concat(one("MULTI"), forEach(words("k", i, 200), "CF.RESERVE", "1000000"), one("EXEC"))
		},
		"merges": func(i int) [][]string {
			return [][]string{{"BF.INSERT", "k", "CAPACITY", "1000000", "ITEMS", "a"}, {"BF.MERGE", fmt.Sprint(i), "k"}}
		},
		"dumps": func(i int) [][]string {
			return [][]string{append([]string{"BF.INSERT", "k", "CAPACITY", "4000000", "ITEMS"}, words("i", i, 4000)...), {"BF.SCANDUMP", "k", "0"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t, "--max-memory", fmt.Sprint(memoryLimit), "--data-dir", t.TempDir(), "--durability", "everysec", "--transfer-timeout", "6s")
			c := d.client(3)
			noError(t, send(t, c, []string{"MSET", "kept", large, "spare", "v"}))
			var err error
			for round := 0; err == nil && round < 5000; round++ {
				err = send(t, c, grow(round)...)
			}
			if d.requireWithinLimit(1); !isOOM(err) || usedMemory(t, c) > 2*memoryLimit {
				t.Fatalf("got %v, with %d MiB in use", err, usedMemory(t, c)>>20)
			}
			if c.Get(t.Context(), "kept").Val() != large || c.Del(t.Context(), "spare").Val() != 1 {
				t.Error("a read or a delete failed")
			}
			noError(t, c.FlushAll(t.Context()).Err())
			eventually(t, "the memory was free again", func() bool { return usedMemory(t, c) < memoryLimit/2 && c.Set(t.Context(), "k", large, 0).Err() == nil })
		})
	}
}

// fill returns the keys that it has made, which leave no room for one more.
func fill(t *testing.T, c *redis.Client, value string) (keys []string) {
	for {
		key := fmt.Sprint("fill", len(keys))
		if err := c.Set(t.Context(), key, value, 0).Err(); isOOM(err) {
			return keys
		} else if noError(t, err); len(keys) > memoryLimit/len(value) {
			t.Fatal("there is no end")
		}
		keys = append(keys, key)
	}
}

func TestOverTheLimitWritesThatNeedNothingGoOn(t *testing.T) {
	dir := t.TempDir()
	d := start(t, "--data-dir", dir)
	noError(t, send(t, d.client(3),
		[]string{"BF.RESERVE", "bloom", "0.01", "40000000"}, []string{"CF.ADD", "cuckoo", "a"}, []string{"MSET", "n", "1", "k", "old"},
		[]string{"HSET", "h", "a", "1", "b", "2"}, []string{"SADD", "s", "a", "b", "c"}))
	d.stop(syscall.SIGTERM)
	c := start(t, "--data-dir", dir, "--max-memory", "8MiB").client(3)
	for command := range strings.SplitSeq("BF.ADD bloom a,CF.ADD cuckoo b,INCR n,SET k new,HSET h a 3,HINCRBY h a 1,SADD s a,EXPIRE k 100,"+
		"RENAME k j,HDEL h b,SREM s b,SPOP s,CF.DEL cuckoo a,CF.COMPACT cuckoo,GETDEL j,BF.SCANDUMP bloom 0,FFKV.CHECKPOINT", ",") {
		if err := send(t, c, strings.Fields(command)); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
	// The dump that is open would have to keep the pages of the filter.
	for command := range strings.SplitSeq("SET k v,HSET h c 1,SADD s z,BF.ADD new a,COPY n m,MSET n 5 k v,BF.ADD bloom b", ",") {
		if err := send(t, c, strings.Fields(command)); !isOOM(err) {
			t.Errorf("%s: got %v", command, err)
		}
	}
	_, err := c.TxPipelined(t.Context(), func(tx redis.Pipeliner) error {
		return errors.Join(tx.Del(t.Context(), "n").Err(), tx.Set(t.Context(), "k", "v", 0).Err())
	})
	if !isOOM(err) || c.Get(t.Context(), "n").Val() != "2" {
		t.Errorf("a transaction gave %v, or a refusal changed something", err)
	}
}

func TestDeleteMakesRoomAtOnce(t *testing.T) {
	c, value := start(t, "--max-memory", fmt.Sprint(memoryLimit)).client(3), strings.Repeat("v", 100_000)
	keys := fill(t, c, value)
	if len(keys)*len(value) < memoryLimit*3/4 || c.DBSize(t.Context()).Val() != int64(len(keys)) {
		t.Errorf("%d values fitted, or some were evicted", len(keys))
	}
	noError(t, send(t, c, append([]string{"DEL"}, keys[:50]...), []string{"SET", "k", value}))
}

func TestTransfersCountAgainstTheLimit(t *testing.T) {
	d := start(t, "--max-memory", fmt.Sprint(memoryLimit))
	c, value := d.client(3), strings.Repeat("v", 100_000)
	noError(t, c.BFReserve(t.Context(), "bloom", 0.01, 4_000_000).Err())
	first, err := c.BFScanDump(t.Context(), "bloom", 0).Result()
	noError(t, err)
	exporter := d.dial()
	keys := words("k", 0, 300)
	noError(t, send(t, c, forEach(keys, "SET", value)...))
	say(t, exporter, "FFKV.EXPORT START")
	if err := send(t, c, forEach(keys, "SET", value)...); !isOOM(err) {
		t.Errorf("overwriting under an export gave %v", err)
	}
	noError(t, exporter.Close())
	eventually(t, "the export's copies were freed", func() bool { return send(t, c, forEach(keys, "SET", value)...) == nil })
	for i := 0; err == nil && i < 10; i++ {
		err = c.BFLoadChunk(t.Context(), fmt.Sprint(i), first.Iter, first.Data).Err()
	}
	if d.requireWithinLimit(1); !isOOM(err) {
		t.Errorf("starting loads gave %v", err)
	}
}

func TestRestoreThatDoesNotFitIsRefusedWhole(t *testing.T) {
	source, file := start(t), t.TempDir()+"/backup"
	noError(t, send(t, source.client(3), forEach(words("k", 0, 200), "SET", strings.Repeat("v", 1<<20))...))
	succeed(t, source.flags(), "backup", file)
	d := start(t, "--max-memory", fmt.Sprint(memoryLimit))
	if got := run(t, "ffkv-cli", "-p", d.port(), "restore", file); !strings.Contains(got.stderr, "max_memory") || d.client(3).DBSize(t.Context()).Val() != 0 {
		t.Errorf("got %+v", got)
	}
	d.requireWithinLimit(1)
}

func TestClientsBuffersCountAgainstTheLimit(t *testing.T) {
	value := strings.Repeat("v", 1<<20)
	bulk := fmt.Sprintf("$%d\r\n%s\r\n", len(value), value)
	for name, c := range map[string]struct{ first, repeated, want string }{
		"one request":    {"*400\r\n$4\r\nMGET\r\n", bulk, "-OOM"},
		"a transaction":  {"MULTI\r\n", "*2\r\n$3\r\nGET\r\n" + bulk, "-OOM"},
		"one reply":      {"", "MGET" + strings.Repeat(" k", 500) + "\r\n", "-OOM"},
		"watched keys":   {"", "WATCH %[1]d" + value + "\r\n", "-OOM"},
		"tracked keys":   {"HELLO 3\r\nCLIENT TRACKING ON\r\n", "GET %[1]d" + value[:1<<19] + "\r\n", "invalidate"},
		"one line":       {"", "EXISTS" + strings.Repeat(" a", 900_000) + "\r\n", "-OOM"},
		"unread replies": {"", "GET k\r\n", "$1048576"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t, "--max-memory", fmt.Sprint(memoryLimit), "--stall-timeout", "3s")
			client := d.client(3)
			noError(t, client.Set(t.Context(), "k", value, 0).Err())
			replies := make(chan string)
			for range 3 {
				conn := d.dial()
				go func() {
					_, err := io.WriteString(conn, c.first)
					for i := 0; i < 80 && err == nil; i++ {
						_, err = io.WriteString(conn, strings.Replace(c.repeated, "%[1]d", strconv.Itoa(i), 1))
					}
					_, _ = io.WriteString(conn, "QUIT\r\n") // It may have been closed.
					time.Sleep(200 * time.Millisecond)      // The replies pile up.
					all, _ := io.ReadAll(conn)
					replies <- string(all)
				}()
			}
			noError(t, client.Ping(t.Context()).Err())
			for range 3 {
				if got := <-replies; !strings.Contains(got, c.want) {
					t.Errorf("got %.200q", got)
				}
			}
			d.requireWithinLimit(1)
			eventually(t, "the memory was free again", func() bool { return client.Set(t.Context(), "other", value, 0).Err() == nil })
		})
	}
}

func TestLargeListsAndManyClientsStayWithinTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		fill    func(round int) [][]string
		clients int
		request string
	}{
		"KEYS": {func(i int) [][]string { return forEach(words("", i, 2000), "SET", "") }, 30, "KEYS *\r\n"},
		"SPOP": {func(i int) [][]string {
			return one(append([]string{"SADD", "k"}, words(strings.Repeat("m", 1000), i, 100)...)...)
		}, 1, "SPOP k 35000\r\n"},
		"slow readers": {func(i int) [][]string { return one("SET", fmt.Sprint(i), strings.Repeat("v", 20_000)) }, 200, strings.Repeat("GET 0\r\n", 500)},
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t, "--max-memory", fmt.Sprint(memoryLimit), "--data-dir", t.TempDir(), "--durability", "everysec")
			client := d.client(3)
			for round := 0; send(t, client, c.fill(round)...) == nil; {
				round++
			}
			var conns []net.Conn
			for range c.clients {
				conns = append(conns, d.dial())
				_, err := io.WriteString(conns[len(conns)-1], c.request)
				noError(t, err)
			}
			for _, conn := range conns {
				_, err := conn.Read(make([]byte, 1))
				noError(t, err)
			}
			noError(t, client.Del(t.Context(), "1").Err())
			d.requireWithinLimit(c.clients)
		})
	}
}

func TestTransactionGoesNoFurtherThanAWriteThatDoesNotFit(t *testing.T) {
	d := start(t, "--max-memory", fmt.Sprint(memoryLimit))
	noError(t, d.client(3).BFReserve(t.Context(), "big", 0.01, 30_000_000).Err())
	for write, want := range map[string]string{"COPY big copy": `-EXECABORT.*OOM`, "BF.RESERVE new 0.01 30000000": `\*3\s+\+OK\s+-OOM.*\s+-OOM`} {
		if got := d.converse("MULTI\r\nSET k v\r\n" + write + "\r\nDEL big\r\nEXEC\r\nEXISTS big\r\nQUIT\r\n"); !regexp.MustCompile(want + `.*\s+:1`).MatchString(got) {
			t.Errorf("%s: got %q", write, got)
		}
	}
}

func TestFilterWithRoomTakesAddsThroughCheckpoints(t *testing.T) {
	d := start(t, "--max-memory", fmt.Sprint(memoryLimit), "--data-dir", t.TempDir(), "--durability", "everysec")
	c := d.client(3)
	noError(t, c.BFReserve(t.Context(), "k", 0.01, 30_000_000).Err())
	for round := 0; strings.Count(d.logged(), "checkpoint: keys") < 3; round++ {
		noError(t, send(t, c, append([]string{"BF.MADD", "k"}, words("", round, 1000)...)))
	}
	d.requireWithinLimit(1)
}

func TestAppendsStopAtTheLimit(t *testing.T) {
	c := start(t, "--max-memory", fmt.Sprint(memoryLimit)).client(3)
	if err := send(t, c, forEach(fill(t, c, strings.Repeat("v", 128<<10)), "APPEND", "v")...); !isOOM(err) {
		t.Errorf("got %v", err)
	}
}
