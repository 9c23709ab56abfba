package integration

import (
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

var newGolden = flag.String("golden", "", "write a new set of golden files into this folder of testdata/golden")

const goldenRoot = "testdata/golden"

// answer is short, and the same for equal replies.
func answer(t *testing.T, c *redis.Conn, query string) string {
	reply, err := c.Do(t.Context(), arguments(strings.Fields(query))...).Result()
	text := fmt.Sprint(reply)
	if err != nil {
		text = err.Error()
	}
	if len(text) > 100 {
		return fmt.Sprintf("%d bytes with CRC-32 %08x", len(text), crc32.ChecksumIEEE([]byte(text)))
	}
	return text
}

// requireAnswers asks those of a set's queries that start with the prefix.
func requireAnswers(t *testing.T, set string, d *daemon, prefixes ...string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(set, "answers.txt"))
	noError(t, err)
	c, asked := d.client(2).Conn(), 0
	for line := range strings.Lines(string(text)) {
		query, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(query, prefix) }) {
			continue
		}
		if asked++; answer(t, c, query) != want {
			t.Errorf("%.60s: got %s, want %s", query, answer(t, c, query), want)
		}
	}
	if asked == 0 {
		t.Errorf("nothing starts with %q", prefixes)
	}
}

// The files are what a release stored. They are never changed: a new format adds a set.
func TestGoldenFilesOpenWhole(t *testing.T) {
	sets, _ := filepath.Glob(goldenRoot + "/*") // The pattern is sound.
	if len(sets) == 0 {
		t.Fatal("there are none")
	}
	for _, set := range sets {
		t.Run(filepath.Base(set), func(t *testing.T) {
			dir := t.TempDir()
			noError(t, os.CopyFS(dir, os.DirFS(set+"/directory")))
			succeed(t, nil, "verify", dir)
			for _, storage := range []string{"hybrid", "memory", "hybrid"} { // A start reads what the last has checkpointed.
				d := start(t, "--data-dir", dir, "--storage", storage)
				if requireAnswers(t, set, d, ""); d.stop(os.Interrupt) != 0 {
					t.Error(d.logged())
				}
			}

			restored := start(t)
			succeed(t, restored.flags(), "restore", set+"/backup.ffkb")
			requireAnswers(t, set, restored, "")

			loaded := start(t)
			succeed(t, loaded.flags(), "import", "stored:bloom", set+"/bloom.ffkf")
			chunks, err := os.ReadFile(set + "/cuckoo.chunks")
			noError(t, err)
			for line := range strings.Lines(string(chunks)) {
				noError(t, send(t, loaded.client(2), append([]string{"CF.LOADCHUNK", "stored:cuckoo"}, strings.Fields(line)...)))
			}
			requireAnswers(t, set, loaded, "BF.MEXISTS stored:bloom ", "CF.MEXISTS stored:cuckoo ", "CF.COUNT stored:cuckoo ")
		})
	}
}

// goldenScript uses every type in its small and its large form, and every kind of change. An @ starts each key.
func goldenScript() (writes, queries []string) {
	list := func(n int) string { return strings.Join(words("", 0, n), " ") }
	writes = []string{
		"BF.RESERVE @bloom 0.01 50 SEED 1", "BF.MADD @bloom " + list(300), "BF.MERGE @merged @bloom", "BF.ADD @merged one",
		"BF.RESERVE @pages 0.0001 5000", "BF.MADD @pages " + list(20), "BF.MADD @packed " + list(20),
		"BF.RESERVE @window 0.01 50 WINDOW 2000000000", "BF.MADD @window " + list(100), "BF.INSERT @rotated WINDOW 1 ITEMS a",
		"CF.RESERVE @cuckoo 40", "CF.INSERT @cuckoo ITEMS " + list(300), "CF.INSERT @cuckoo ITEMS " + list(300), "CF.ADD @cuckoo 1", "CF.DEL @cuckoo 2",
		"CF.RESERVE @compacted 40", "CF.INSERT @compacted ITEMS " + list(60),
	}
	for i := 5; i < 60; i++ {
		writes = append(writes, fmt.Sprint("CF.DEL @compacted ", i))
	}
	writes = append(writes, "CF.COMPACT @compacted",
		"SET @string héllo", "APPEND @string !", "PEXPIREAT @string 7258118400000", "SET @long "+strings.Repeat("long", 9000), "APPEND @long end",
		"HSET @hash a 1 b 2 c 3", "HDEL @hash b", "HSET @fields "+list(300), "HDEL @fields 0",
		"SADD @set a b c", "SREM @set b", "SADD @members "+list(200), "SREM @members 0",
		"SET @gone v", "DEL @gone", "SET @old v", "RENAME @old @renamed",
		"SELECT 3", "SET @flushed v", "FLUSHDB", "SELECT 0", "COPY @fields @copy DB 15")
	queries = []string{
		"BF.MEXISTS @bloom " + list(600), "BF.CARD @bloom", "BF.MEXISTS @merged one " + list(300), "BF.MEXISTS @pages " + list(40),
		"BF.MEXISTS @packed " + list(40), "BF.CARD @packed",
		"BF.MEXISTS @window " + list(100), "TYPE @rotated", "CF.MEXISTS @cuckoo " + list(600), "CF.COUNT @cuckoo 1", "CF.COUNT @cuckoo 2", "CF.MEXISTS @compacted " + list(10),
		"GET @string", "PEXPIRETIME @string", "GET @long", "HGETALL @hash", "HLEN @fields", "HMGET @fields " + list(300),
		"SMEMBERS @set", "SCARD @members", "SMISMEMBER @members " + list(201), "MGET @gone @old @renamed", "DBSIZE",
		"SELECT 3", "DBSIZE", "SELECT 15", "HLEN @copy", "DBSIZE", "SELECT 0",
	}
	return writes, queries
}

func TestWriteGoldenFiles(t *testing.T) {
	if *newGolden == "" {
		t.Skip("it needs -golden")
	}
	set := filepath.Join(goldenRoot, *newGolden)
	noError(t, os.Mkdir(set, 0o750))
	d := start(t, "--data-dir", set+"/directory", "--checkpoint-wal-bytes", "256KiB")
	c, server := d.client(2).Conn(), d.flags()
	writes, queries := goldenScript()
	// The first keys end up in the checkpoint, and the others in the log.
	for _, prefix := range []string{"stored:", "logged:"} {
		if prefix == "logged:" {
			noError(t, c.Save(t.Context()).Err())
		}
		for _, write := range writes {
			noError(t, send(t, c, strings.Fields(strings.ReplaceAll(write, "@", prefix))))
		}
		time.Sleep(time.Second)
		noError(t, c.BFAdd(t.Context(), prefix+"rotated", "b").Err())
	}
	succeed(t, server, "export", "stored:bloom", set+"/bloom.ffkf")
	succeed(t, server, "import", "imported", set+"/bloom.ffkf")
	succeed(t, server, "backup", set+"/backup.ffkb")

	var answers, chunks strings.Builder
	for _, prefix := range []string{"stored:", "logged:"} {
		for _, query := range append(queries, "BF.CARD imported") {
			query = strings.ReplaceAll(query, "@", prefix)
			fmt.Fprintf(&answers, "%s => %s\n", query, answer(t, c, query))
		}
	}
	for iterator := int64(0); ; {
		page, err := c.CFScanDump(t.Context(), "stored:cuckoo", iterator).Result()
		if noError(t, err); page.Iter == 0 {
			break
		}
		fmt.Fprintln(&chunks, page.Iter, page.Data)
		iterator = page.Iter
	}
	d.stop(os.Kill)
	noError(t, os.WriteFile(set+"/answers.txt", []byte(answers.String()), 0o600))
	noError(t, os.WriteFile(set+"/cuckoo.chunks", []byte(chunks.String()), 0o600))
}
