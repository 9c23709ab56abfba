package protocol

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

const referencePath = "../docs/commands.md"

var update = flag.Bool("update", false, "write "+referencePath+" from the command table")

const referenceIntroduction = `# Commands

<!-- Made from the command table by: go test ./protocol -run Reference -update -->

These are all the commands. ffkv speaks RESP2, and RESP3 after ` + "`HELLO 3`" + `, and takes pipelines and inline commands.
Replies are those of Redis 8.8 with RedisBloom, apart from the [differences](differences.md). A bad argument gets an
error that names it or its place, and changes nothing. [Filters](filters.md) and [Keys and clients](keys.md) say more.
`

func TestReferenceIsUpToDate(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntroduction)
	for _, f := range table.families {
		fmt.Fprintf(&page, "\n## %s\n\n| command | what it does |\n|---|---|\n", f.title)
		for c := range f.all {
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(c.help().Usage, "|", `\|`), c.summary)
		}
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(referencePath); err != nil || string(stored) != page.String() {
		t.Errorf("%s is stale (%v): run go test ./protocol -run Reference -update", referencePath, err)
	}
}
