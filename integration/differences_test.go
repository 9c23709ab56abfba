package integration

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ffkv/ffkv/protocol/resp"
)

// differences has a script for each row of the manual's page, under its first
// cell. A line is a command, and after "=>" a pattern for the whole of its
// reply, with spaces between the parts.
var differences = map[string]string{
	"`EXISTS`, `MEXISTS`, `COUNT`, `DEL` or `COMPACT` on another type": `
		SET s v
		BF.EXISTS s a => WRONGTYPE.*
		BF.MEXISTS s a => WRONGTYPE.*
		CF.EXISTS s a => WRONGTYPE.*
		CF.MEXISTS s a => WRONGTYPE.*
		CF.COUNT s a => WRONGTYPE.*
		CF.DEL s a => WRONGTYPE.*
		CF.COMPACT s => WRONGTYPE.*`,
	"An unknown or misspelt option": `
		BF.RESERVE k 0.01 10 NONSCALLING => ERR.*'NONSCALLING'
		CF.RESERVE k 100 BUCKET 4 => ERR.*'BUCKET'
		BF.INSERT k CAPS 5 ITEMS a => ERR.*'CAPS'
		DBSIZE => 0`,
	"A key named like an option": `
		BF.RESERVE NONSCALING 0.01 10
		BF.INFO NONSCALING EXPANSION => 2`,
	"`BF.INSERT` with `NONSCALING` and a non-zero `EXPANSION`": `
		BF.INSERT k NONSCALING EXPANSION 2 ITEMS a => ERR.*NONSCALING.*`,
	"An error rate above 0.25": `
		BF.RESERVE k 0.5 100
		BF.STATS k => error_rate 0.5 .*`,
	"`BF.MADD` on a full filter": `
		BF.RESERVE k 1e-9 1 NONSCALING
		BF.MADD k a b a c => 1 ERR non scaling filter is full 0 ERR non scaling filter is full`,
	"Default Cuckoo expansion": `
		CF.ADD k a
		CF.INFO k => .* Expansion rate 2 .*`,
	"Repeats of one Cuckoo item": `
		CF.INSERT k ITEMS a a a a a a a a a a a a
		CF.COUNT k a => 12
		CF.INFO k => .* Number of filters 1 .*`,
	"`COPY` of a filter": `
		BF.ADD b x
		CF.ADD c x
		COPY b b2 => 1
		COPY c c2 => 1
		BF.ADD b y
		CF.DEL c x
		BF.MEXISTS b2 x y => 1 0
		CF.COUNT c2 x => 1`,
	"`CF.COMPACT`": `
		COMMAND INFO cf.compact => cf.compact 2 write .*`,
	"`SCANDUMP` chunks": `
		BF.ADD k a
		BF.SCANDUMP k 0 => \d+ FFKF[!-~]+
		BF.LOADCHUNK other 1 raw => ERR.*RedisBloom.*`,
	"Size of a filter": `
		BF.RESERVE k 0.01 100000000 => ERR.*64 MiB.*max_filter_bytes.*`,
	"Errors": `
		CF.DEL k a => ERR .*
		CF.RESERVE k x => ERR .*
		BF.INSERT k CAPACITY x ITEMS a => ERR .*`,
	"A filter write that changes nothing": `
		BF.ADD k a
		WATCH k
		BF.ADD k a => 0
		MULTI
		PING
		EXEC => PONG`,
	"Lists, sorted sets, streams, scripts, pub/sub, and any other command that the reference lacks": `
		LPUSH k a => ERR unknown command.*
		ZADD k 1 a => ERR unknown command.*
		XADD k * f v => ERR unknown command.*
		EVAL 1 0 => ERR unknown command.*
		SUBSCRIBE c => ERR unknown command.*
		CONFIG SET save 1 => ERR unknown subcommand.*`,
	"A bad option of `GETEX`, `HSCAN` or `SSCAN` on a missing key": `
		GETEX k EX 0 => ERR.*
		HSCAN k 0 COUNT 0 => ERR.*
		SSCAN k 0 NOVALUES => ERR.*`,
	"`SET` with two conditions, such as `IFEQ` and `NX`": `
		SET k v IFEQ old NX => ERR syntax error.*`,
	"Too many arguments for `PING`, `SPOP` or `EXEC` after `MULTI`": `
		MULTI
		PING a b => ERR wrong number.*
		SPOP k 1 2 => ERR wrong number.*
		EXEC now => ERR wrong number.*
		EXEC => EXECABORT.*`,
	"The order of a small set of integers": `
		SADD k 3 1 2
		SMEMBERS k => 3 1 2`,
	"`CLIENT TRACKING` with `BCAST`, `PREFIX`, `OPTOUT`, `NOLOOP` or `REDIRECT`, or in RESP2": `
		CLIENT TRACKING ON => ERR.*RESP3.*
		HELLO 3
		CLIENT TRACKING ON BCAST => ERR.*BCAST is not supported.*
		CLIENT TRACKING ON PREFIX a => ERR.*PREFIX is not supported.*
		CLIENT TRACKING ON OPTOUT => ERR.*OPTOUT is not supported.*
		CLIENT TRACKING ON NOLOOP => ERR.*NOLOOP is not supported.*
		CLIENT TRACKING ON REDIRECT 1 => ERR.*REDIRECT is not supported.*
		CLIENT TRACKING ON
		HELLO 2 => ERR.*RESP3.*`,
	"A write to a tracked key's name in another database": `
		HELLO 3
		CLIENT TRACKING ON
		GET k
		SELECT 1
		SET k v
		PING => PONG`,
	"`SAVE` and `BGSAVE` with no data directory": `
		SAVE => ERR.*no data directory.*
		BGSAVE => ERR.*no data directory.*`,
	"A flush while a tracking connection has no keys": `
		SET other v
		HELLO 3
		CLIENT TRACKING ON
		FLUSHDB
		PING => PONG`,
	"`BGSAVE` during another": `
		MULTI
		SET k v
		BGSAVE
		BGSAVE
		EXEC => OK Background saving started Background saving started`,
	"`CONFIG GET bind`": `
		CONFIG GET bind => bind 127.0.0.1:0`,
	"The modules in `HELLO`": `
		HELLO => server redis version 8.8.0 .* modules `,
}

func TestEachDifferenceFromRedis(t *testing.T) {
	durable, volatile := start(t, "--data-dir", t.TempDir()), start(t)
	for name, script := range differences {
		t.Run(name, func(t *testing.T) {
			d := durable
			if strings.Contains(name, "no data directory") {
				d = volatile
			}
			client := resp.NewClient(d.dial())
			for line := range strings.Lines("FLUSHALL" + script) {
				command, pattern, checked := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
				reply, err := client.Do(strings.Fields(command)...)
				noError(t, err)
				if got := flatten(reply); checked && !regexp.MustCompile("^"+pattern+"$").MatchString(got) || !checked && reply.Type == resp.Error {
					t.Errorf("%s: got %q", strings.TrimSpace(line), got)
				}
			}
		})
	}
}

func TestManualListsJustTheDifferencesThatAreTested(t *testing.T) {
	page, err := os.ReadFile("../docs/differences.md")
	noError(t, err)
	var listed []string
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \|`).FindAllStringSubmatch(string(page), -1) {
		if row[1] != "case" {
			listed = append(listed, row[1])
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(maps.Keys(differences))) {
		t.Errorf("the page lists %q", listed)
	}
}
