package integration

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func lines(prefix string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%s%d\n", prefix, i)
	}
	return text.String()
}

func compressed(t *testing.T, name, text string) string {
	var packed strings.Builder
	var w io.WriteCloser = gzip.NewWriter(&packed)
	if strings.HasSuffix(name, ".zst") {
		w, _ = zstd.NewWriter(&packed) // It has no options to get wrong.
	}
	_, err := io.WriteString(w, text)
	noError(t, err)
	noError(t, w.Close())
	return packed.String()
}

func TestLoadAndCheck(t *testing.T) {
	const all = "added 50000, already present 0, refused 0\n"
	text := lines("item", 50_000)
	plain, others := writeFile(t, "items", text), writeFile(t, "others", "other\nitem7\n\x1b[2J\n")
	onBothTargets(t, func(t *testing.T, target []string) {
		runSteps(t, target,
			cliStep{"load seen " + plain + " --error 1e-9", outcome{stdout: all}},
			cliStep{"BF.INFO seen CAPACITY", outcome{stdout: "50000\n"}},
			cliStep{"TTL seen", outcome{stdout: "-1\n"}},
			cliStep{"KEYS *", outcome{stdout: "seen\n"}},
			cliStep{"check seen " + plain, outcome{stdout: text}},
			cliStep{"check seen " + others, outcome{stdout: "item7\n"}},
			cliStep{"check --absent seen --no-raw " + others, outcome{stdout: "other\n\\x1b[2J\n"}},
			cliStep{"check --absent seen --json " + others, outcome{stdout: "\"other\"\n\"\\u001b[2J\"\n"}},
			cliStep{"check sene " + others, outcome{"", `no key "sene"`, 1}},
			cliStep{"load seen " + others + " --type cuckoo", outcome{"", "bloom filter already", 1}},
			cliStep{"load seen " + others + " --error 1e-10", outcome{"", "higher error rate", 1}},
			cliStep{"load seen " + writeFile(t, "bad", "new\nspace \n"), outcome{"", "line 2", 2}},
			cliStep{"BF.EXISTS seen new", outcome{stdout: "0\n"}},
			cliStep{"--json load seen " + others, outcome{stdout: `{"added":2,"already_present":1,"refused":0}` + "\n"}},

			cliStep{"load twice " + writeFile(t, "twice", "a\na\n") + " --type cuckoo", outcome{stdout: "added 2, refused 0\n"}},
			cliStep{"CF.COUNT twice a", outcome{stdout: "2\n"}},
			cliStep{"BF.RESERVE one 1e-9 1 NONSCALING", outcome{stdout: "OK\n"}},
			cliStep{"load one " + others, outcome{"added 1, already present 0, refused 2\n", "is full", 1}},
			cliStep{"CF.RESERVE four 4 EXPANSION 0", outcome{stdout: "OK\n"}},
			cliStep{"load table " + writeFile(t, "t.csv", "a,b\n"), outcome{"", "--column", 2}},
			cliStep{"load cut --capacity 9 " + writeFile(t, "cut.gz", compressed(t, ".gz", text)[:50_000]), outcome{"", "cut.gz: unexpected EOF", 2}},
			cliStep{"load cut " + writeFile(t, "empty", "\n"), outcome{"", "has no items", 1}},
			cliStep{"KEYS cut*", outcome{}},
		)
		if got := run(t, "ffkv-cli", append(target, "load", "four", plain)...); got.status != 1 || strings.Contains(got.stdout, "refused 0") {
			t.Errorf("a full Cuckoo filter gave %+v", got)
		}
		table := "\ufeffID;Item\r\n" + strings.ReplaceAll("1;"+strings.TrimSuffix(text, "\n"), "\n", "\r\n1;")
		for i, source := range [][]string{
			{"-"}, {"-", "--capacity", "5e4"}, {writeFile(t, "a.GZ", compressed(t, ".gz", text))},
			{writeFile(t, "a.csv.zst", compressed(t, ".zst", table)), "--column", "item"},
		} {
			key := fmt.Sprint("key", i)
			feed(t, text, slices.Concat(target, []string{"load", key, "--error", "1e-9"}, source)...).require(t, outcome{stdout: all})
			runSteps(t, target, cliStep{"check --absent " + key + " " + plain, outcome{}}, cliStep{"BF.INFO " + key + " CAPACITY", outcome{stdout: "50000\n"}})
		}
	})
}

func TestCheckAnswersAStreamAsItComes(t *testing.T) {
	d := start(t)
	succeed(t, d.flags(), "BF.ADD", "seen", "alice")
	cmd := command(t, "ffkv-cli", append(d.flags(), "check", "--absent", "seen", "-")...)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	noError(t, cmd.Start())
	_, _ = io.WriteString(stdin, "alice\nbob\n")
	answers := bufio.NewReader(stdout)
	if line, err := answers.ReadString('\n'); line != "bob\n" {
		t.Errorf("got %q, %v", line, err)
	}
	succeed(t, d.flags(), "DEL", "seen")
	_, _ = io.WriteString(stdin, "alice\n")
	if rest, _ := io.ReadAll(answers); len(rest) > 0 || cmd.Wait() == nil || cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("with the filter gone, it printed %q and ended with %v", rest, cmd.ProcessState)
	}
}

func TestReadingVerbsNeverMakeADirectoryNorEnterAServers(t *testing.T) {
	home, held := t.TempDir(), t.TempDir()
	start(t, "--data-dir", held)
	items := writeFile(t, "items", "a\n")
	for dir, message := range map[string]string{filepath.Join(home, "typo"): "not an ffkv data directory", held: "with -p"} {
		for _, line := range []string{"check k " + items, "export k " + home + "/out", "backup " + home + "/out", "migrate --to redis://" + start(t).address} {
			runSteps(t, []string{"--data-dir", dir}, cliStep{line, outcome{"", message, 2}})
		}
		feed(t, "BF.EXISTS k a\nBF.ADD k a\n", "--data-dir", dir).require(t, outcome{"", message, 2})
		runSteps(t, nil, cliStep{"salvage " + dir + " --data-dir " + home + "/new", outcome{"", message, 2}})
	}
	runSteps(t, nil,
		cliStep{"verify " + held, outcome{"", "with -p", 2}},
		cliStep{"inspect " + home, outcome{"", "not an ffkv data directory", 2}},
		cliStep{"load k " + items + " --data-dir " + held, outcome{"", "with -p", 2}},
		cliStep{"load k " + items + " --error 1e-300 --data-dir " + home + "/new", outcome{"", "ERR", 1}},
	)
	requireEntries(t, home)
}

func requireEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if noError(t, err); !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("%s has %v, want %v", dir, entries, want)
	}
}
