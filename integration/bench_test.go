//go:build !race

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func skipUnlessThorough(t *testing.T) {
	if !*thorough {
		t.Skip("it is slow, so it needs -thorough")
	}
}

func bench(t *testing.T, args ...string) string {
	t.Helper()
	got := run(t, "ffkv-bench", append(args, "--ffkv", filepath.Join(binDir, "ffkv"), "--dir", t.TempDir())...)
	if got.status != 0 {
		t.Fatalf("got %+v", got)
	}
	return got.stdout
}

func TestBenchRunsAloneAndChecksItsAnswers(t *testing.T) {
	if _, err := os.Stat("/proc/self/io"); err != nil {
		t.Skip("ffkv-bench reads CPU time and written bytes from /proc")
	}
	t.Parallel()
	got := bench(t, "--capacity", "200000", "--rounds", "1", "--rows", "1,000 items a command$|add, pipelines of 32|(String|Hash|Set) lookup, pipe|one connection|Restart|DUMP.*10%|ffkv-cli")
	for row, count := range map[string]int{"| Bloom ": 4, "| Cuckoo ": 4, "pipelines of 32": 8, "| Restart ": 2, "MB/s": 2, "| ffkv-cli ": 2} {
		if strings.Count(got, row) != count {
			t.Errorf("want %d of %q in\n%s", count, row, got)
		}
	}
	got = bench(t, "wide", "--capacity", "100000", "--rounds", "1", "--rows", "^Cuckoo (lookup, filters of|delete|count)|^Adds|^Bloom add, (in transactions|TLS and a user, 100)")
	if strings.Count(got, "\n") != 2+6 {
		t.Errorf("got %s", got)
	}
}

func TestTenfoldBenchTakesTheDataThroughEveryVerb(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("ffkv-bench reads resident memory from /proc")
	}
	t.Parallel()
	got := bench(t, "tenfold", "--capacity", "100000", "--rounds", "1", "--rows", "Filter|Hybrid")
	if strings.Count(got, "| Filter: ") != 14 || strings.Count(got, "| Hybrid: ") != 10 {
		t.Errorf("got %s", got)
	}
}

func TestHybridBenchRunsAloneAndChecksItsAnswers(t *testing.T) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		t.Skip("ffkv-bench reads CPU time from /proc")
	}
	t.Parallel()
	got := bench(t, "hybrid", "--members", "100000", "--cache-mib", "4", "--rounds", "1", "--rows", "^[A-Z]{3}.*pipelines|Bloom lookup, 1,000")
	if strings.Count(got, "pipelines of 32") != 5 || !strings.Contains(got, "| Bloom ") || !strings.Contains(got, " MiB | ") {
		t.Errorf("got %s", got)
	}
}

func TestFalsePositivesKeepTheCeilingAndTheEstimate(t *testing.T) {
	t.Parallel()
	got := bench(t, "accuracy", "--quick", "--words", "testdata/replies.jsonl")
	if n := strings.Count(got, "| ok |"); n < 96 {
		t.Errorf("only %d measurements:\n%s", n, got)
	}
}

func TestCommonFiltersKeepTheirSizeAndRate(t *testing.T) {
	skipUnlessThorough(t)
	t.Parallel()
	got := bench(t, "memory")
	for row, most := range map[string]struct{ bits, percent float64 }{
		"Bloom 0.01 | 1000000":   {10.6, 1},
		"Bloom 0.001 | 1000000":  {15.4, 0.1},
		"Bloom 0.0001 | 1000000": {20.6, 0.01},
		// It is sized for the whole of its 1%, and measured to within 0.04.
		"Bloom 0.01 NONSCALING | 1000000":           {10.1, 1.04},
		"Bloom made by an add | 5000000":            {32, 1},
		"Cuckoo | 1000000":                          {15, 0.1},
		"Cuckoo | 5000000":                          {15, 0.1},
		"Cuckoo made by an add | 5000000":           {40, 0.2},
		"Cuckoo EXPANSION 0 BUCKETSIZE 1 | 1000000": {26, 0.2},
		"Cuckoo EXPANSION 0 BUCKETSIZE 2 | 1000000": {15, 0.2},
		"Cuckoo EXPANSION 0 BUCKETSIZE 4 | 1000000": {15, 0.2},
	} {
		var bits, percent float64
		_, cells, _ := strings.Cut(got, "| "+row+" | 100% | ")
		if _, err := fmt.Sscanf(cells, "%f | %f%%", &bits, &percent); err != nil || bits > most.bits || percent > most.percent {
			t.Errorf("%s: want all items in, and at most %+v, in\n%s", row, most, got)
		}
	}
}
