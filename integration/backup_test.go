package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const mixedKeys = 8

// fillMixed stores keys of every type, in two databases.
func fillMixed(t *testing.T, target []string) {
	t.Helper()
	members := strings.ReplaceAll(lines("m", 1000), "\n", " ")
	script := "BF.MADD bloom a b\nCF.ADD cuckoo a\nSET \"\\xff\\n\" \"\\x00\" EX 9999\nHSET hash " + members + "\nSADD set " + members +
		"\nHSET small a 1\nEXPIRE bloom 8888\nSELECT 5\nSET bloom " + strings.Repeat("x", 300_000) + "\nSADD small a\n"
	if got := feed(t, script, target...); got.status != 0 {
		t.Fatalf("%+v", got)
	}
}

// listing has each key's type, digest and deadline.
func listing(t *testing.T, target []string) []string {
	t.Helper()
	got := feed(t, succeed(t, target, "backup", "-"), "inspect", "-", "--json")
	if got.status != 0 {
		t.Fatalf("%+v", got)
	}
	return slices.Sorted(strings.Lines(got.stdout))
}

func requireListing(t *testing.T, target, want []string) {
	t.Helper()
	if got := listing(t, target); !slices.Equal(got, want) {
		t.Fatalf("got %s\nwant %s", got, want)
	}
}

func TestBackupUnderTransactionsIsOnePointInTime(t *testing.T) {
	const writers, backups = 4, 3
	d := start(t, "--data-dir", t.TempDir(), "--checkpoint-wal-bytes", "1MiB")
	// Other keys lie between each filter and its hash, and take time to read.
	client := d.client(3)
	for i := range 100 {
		noError(t, client.Set(t.Context(), fmt.Sprint(i), lines(fmt.Sprint(i), 20_000), 0).Err())
	}
	var acknowledged [writers]atomic.Int64
	var running sync.WaitGroup
	var done atomic.Bool
	defer running.Wait()
	defer done.Store(true)
	for w := range writers {
		running.Go(func() {
			for i := int64(1); !done.Load(); i++ {
				if _, err := client.TxPipelined(t.Context(), func(tx redis.Pipeliner) error {
					tx.CFAdd(t.Context(), fmt.Sprint("filter", w), i)
					return tx.HSet(t.Context(), fmt.Sprint("hash", w), i, i).Err()
				}); err != nil {
					t.Error(err)
					return
				}
				acknowledged[w].Store(i)
			}
		})
	}
	for round := range int64(backups) {
		var before [writers]int64
		for w := range writers {
			for before[w] = 0; before[w] < 100*(round+1) && !t.Failed(); time.Sleep(time.Millisecond) {
				before[w] = acknowledged[w].Load()
			}
		}
		file, dir := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
		succeed(t, d.flags(), "backup", file)
		succeed(t, nil, "restore", file, "--data-dir", dir)
		restored := start(t, "--data-dir", dir).client(3)
		for w := range writers {
			fields := restored.HKeys(t.Context(), fmt.Sprint("hash", w)).Val()
			info, err := restored.CFInfo(t.Context(), fmt.Sprint("filter", w)).Result()
			if noError(t, err); info.NumItemsInserted != int64(len(fields)) || int64(len(fields)) < before[w] {
				t.Fatalf("%d were acknowledged; the filter has %d, and the hash %d", before[w], info.NumItemsInserted, len(fields))
			}
			feed(t, strings.Join(fields, "\n"), "-u", "redis://"+restored.Options().Addr, "check", "--absent", fmt.Sprint("filter", w), "-").require(t, outcome{})
		}
	}
}

func TestBackupAndRestore(t *testing.T) {
	onBothTargets(t, func(t *testing.T, source []string) {
		home := t.TempDir()
		file := filepath.Join(home, "backup")
		fillMixed(t, source)
		want := listing(t, source)
		if report := succeed(t, source, "backup", file); !strings.HasPrefix(report, "backed up 8 keys") || len(want) != mixedKeys {
			t.Fatalf("got %q and %s", report, want)
		}
		runSteps(t, source, cliStep{"backup " + file, outcome{"", "--force", 2}}, cliStep{"backup --force " + home, outcome{"", "not a regular file", 2}})
		noError(t, os.Chmod(file, 0o644))
		succeed(t, source, "backup", file, "--force")
		if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
			t.Errorf("the file is %v, %v", info.Mode(), err)
		}
		requireEntries(t, home, "backup")

		onBothTargets(t, func(t *testing.T, target []string) {
			runSteps(t, target, cliStep{"import k " + file, outcome{"", "use restore", 2}}, cliStep{"restore " + file, outcome{stdout: "restored 8 keys\n"}})
			requireListing(t, target, want)
			succeed(t, target, "FLUSHDB")
			if got := run(t, "ffkv-cli", append(target, "restore", file)...); got.status == 0 || len(listing(t, target)) != 2 {
				t.Errorf("a restore over data gave %+v", got)
			}
		})
		volume := t.TempDir()
		noError(t, os.Mkdir(volume+"/lost+found", 0o700))
		runSteps(t, []string{"restore", file, "--data-dir"}, cliStep{volume, outcome{stdout: "restored 8 keys\n"}}, cliStep{home, outcome{"", "not empty", 2}})
		requireEntries(t, volume, "LOCK", "checkpoint", "ffkv-format-1", "lost+found", "wal")
		requireEntries(t, home, "backup")
		requireListing(t, start(t, "--data-dir", volume).flags(), want)
	})
}

func TestExportAndImport(t *testing.T) {
	items := writeFile(t, "items", lines("item", 100_000))
	onBothTargets(t, func(t *testing.T, target []string) {
		for kind, prefix := range map[string]string{"bloom": "BF", "cuckoo": "CF"} {
			file := filepath.Join(t.TempDir(), "file")
			succeed(t, target, "load", kind, items, "--type", kind)
			succeed(t, target, "export", kind, file)
			succeed(t, target, "-n", "2", "import", kind, file)
			feed(t, succeed(t, target, "export", kind, "-"), append(target, "import", kind, "-")...).require(t, outcome{"", "exists", 1})
			runSteps(t, target,
				cliStep{"-n 2 " + prefix + ".DEBUG " + kind, outcome{stdout: succeed(t, target, prefix+".DEBUG", kind)}},
				cliStep{"export nothing " + file + "2", outcome{"", "no key", 1}},
			)
			runSteps(t, nil,
				cliStep{"verify " + file, outcome{stdout: "sound: FFKF file with 1 key\n"}},
				cliStep{"restore " + file + " --data-dir " + file + "3", outcome{"", "use import", 2}},
			)
			requireEntries(t, filepath.Dir(file), "file")
		}
	})
}

func TestDamagedFilesLeaveNothingOnAServer(t *testing.T) {
	source, target := start(t), start(t, "--data-dir", t.TempDir())
	fillMixed(t, source.flags())
	succeed(t, source.flags(), "load", "large", writeFile(t, "items", lines("item", 300_000)))
	for verb, sound := range map[string]string{
		"restore": succeed(t, source.flags(), "backup", "-"), "import k": succeed(t, source.flags(), "export", "large", "-"),
	} {
		for _, at := range []int{0, 20, len(sound) / 2, len(sound) - 30, len(sound) - 1} {
			for _, bad := range []string{sound[:at], sound[:at] + string([]byte{sound[at] ^ 4}) + sound[at+1:], sound + sound[:at+1]} {
				feed(t, bad, slices.Concat(target.flags(), strings.Fields(verb+" -"))...).require(t, outcome{"", "damaged", 1})
			}
		}
		requireListing(t, target.flags(), nil)
	}
}
