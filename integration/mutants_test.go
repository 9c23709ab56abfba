//go:build !race

package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// mutant is a line of the Cuckoo filter, and a version that breaks one of the
// rules that make deletion safe after growth.
type mutant struct{ rule, file, line, broken string }

var mutants = []mutant{
	{
		"bucket counts are multiples", "cuckoo_table.go",
		"baseBuckets: f.baseBuckets, buckets: f.baseBuckets << shift,",
		"baseBuckets: f.baseBuckets + 2*uint64(len(f.tables)), buckets: (f.baseBuckets + 2*uint64(len(f.tables))) << shift,",
	},
	{
		"buckets nest", "cuckoo_table.go",
		"ladder{scale(hash, t.baseBuckets), hash}", "ladder{scale(hash, t.buckets), 0}",
	},
	{
		"offsets nest", "cuckoo_table.go",
		"ladder{scale(x, t.baseBuckets) | 1, x}", "ladder{scale(x, t.buckets) | 1, 0}",
	},
	{
		"a wider fingerprint extends a narrower", "cuckoo_table.go",
		"x := remix(hash, 0)", "x := remix(hash, uint64(t.width))",
	},
	{
		"the shared bits are never zero", "cuckoo_table.go",
		"1 + scale(x, t.coreMask)", "scale(x, t.coreMask+1)",
	},
	{
		"only the shared bits give the offset", "cuckoo_table.go",
		"remix(fingerprint&t.coreMask, 1)", "remix(fingerprint, 1)",
	},
	{
		"overflow entries are keyed by bucket pair", "cuckoo_overflow.go",
		"if s.bucket%2 == 1 {", "if false {",
	},
	{
		"repeats belong to the table that matched", "cuckoo_add.go",
		"err = f.addRepeats(b, t, s.spot, 1, limit)",
		"if err = f.makeRepeatRoom(b, f.newest(), limit); err == nil {" +
			"e := f.newest().overflow.get(f.newest().spotOf(b, i)); e.copies++; f.newest().writeOverflow(b, e) }",
	},
	{
		"deletion goes newest table first", "cuckoo.go",
		"for n := len(f.tables) - 1; n >= 0; n-- {", "for n := range f.tables {",
	},
	{
		"deletion takes the slot last", "cuckoo_table.go",
		"if e := t.overflow.get(s); e.copies > 0 {\n\t\te.copies--", "if e := t.overflow.get(s); e.copies > 0 && t.inSlots(s) == 0 {\n\t\te.copies--",
	},
}

// overlay writes the file with which go build puts the mutant in place.
func (m mutant) overlay(t *testing.T) string {
	path, err := filepath.Abs(filepath.Join("..", "filters", m.file))
	noError(t, err)
	source, err := os.ReadFile(path)
	if noError(t, err); strings.Count(string(source), m.line) != 1 {
		t.Fatalf("%s no longer has exactly one %q", m.file, m.line)
	}
	mutated, overlay := filepath.Join(t.TempDir(), m.file), filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: mutated}})
	noError(t, err)
	noError(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), m.line, m.broken, 1)), 0o600))
	noError(t, os.WriteFile(overlay, replacements, 0o600))
	return overlay
}

func TestTheModelCatchesEachBrokenDeletionRule(t *testing.T) {
	skipUnlessThorough(t)
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			t.Parallel()
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", m.overlay(t), "-vet=off", "-tags", "purego", // The assembly relies on the rules for its bounds.
				"-run", "TestCuckooAgreesWithAMultiset", "../filters").CombinedOutput()
			if !strings.Contains(string(output), "false negative") {
				t.Errorf("no lost item was noticed:\n%.2000s", output)
			}
		})
	}
}
