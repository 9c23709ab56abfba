package ordered

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
)

type item struct {
	name    string
	version int
}

func (i item) CompareName(name []byte) int { return strings.Compare(i.name, string(name)) }

var hashes = map[string]func(string) uint64{
	"even":      xxh3.HashString,
	"colliding": func(name string) uint64 { return xxh3.HashString(name) >> 58 << 58 },
	"clustered": func(name string) uint64 { return xxh3.HashString(name) | 0xffffffff<<32 },
}

func contents(t *Table[item]) (all []item) {
	for _, value := range t.From(0) {
		all = append(all, value)
	}
	return all
}

// The table swells and drains twice, under a scan that never stops.
func TestTableAgreesWithAMapAndScansMissNothing(t *testing.T) {
	for kind, hash := range hashes {
		random, model := rand.New(rand.NewPCG(1, 2)), map[string]item{}
		var table Table[item]
		var cursor uint64
		owed := map[string]item{} // there since the scan began, and not yet seen
		for step := range 60_000 {
			name := strconv.Itoa(random.IntN(2000))
			want, present := model[name]
			got, found := table.Get(hash(name), []byte(name))
			var old item
			var had bool
			if draining := step/15_000%2 == 1; draining == (random.IntN(50) == 0) {
				model[name] = item{name, step}
				old, had = table.Put(hash(name), []byte(name), model[name])
			} else {
				old, had = table.Delete(hash(name), []byte(name))
				delete(model, name)
				delete(owed, name)
			}
			if got != want || old != want || found != present || had != present || table.Len() != len(model) {
				t.Fatalf("%s, step %d: got %v and %v, want %v", kind, step, got, old, want)
			}
			if cursor = table.Page(cursor, 1, func(i item) { delete(owed, i.name) }); cursor != 0 {
				continue
			}
			clone := table.Clone()
			sorted := slices.SortedFunc(maps.Values(model), func(a, b item) int {
				return cmp.Or(cmp.Compare(hash(a.name), hash(b.name)), cmp.Compare(a.name, b.name))
			})
			if len(owed) > 0 || !slices.Equal(contents(&clone), sorted) {
				t.Fatalf("%s, step %d: the scan missed %d values, or they are out of order", kind, step, len(owed))
			}
			if len(table.directory) > 2*maxSparseness*2000 {
				t.Fatalf("%s: a directory of %d entries", kind, len(table.directory))
			}
			clone.Delete(hash(name), []byte(name))
			owed = maps.Clone(model)
		}
	}
}

func TestClonesDoNotSeeEachOthersChanges(t *testing.T) {
	random, tables := rand.New(rand.NewPCG(1, 1)), []*Table[item]{filled(500)}
	models := []map[string]item{{}}
	for _, i := range contents(tables[0]) {
		models[0][i.name] = i
	}
	for step := range 20_000 {
		i, name := random.IntN(len(tables)), fmt.Sprint(random.IntN(1000))
		switch {
		case step%2000 == 0:
			tables, models = append(tables, new(tables[i].Clone())), append(models, maps.Clone(models[i]))
		case i%2 == 0:
			tables[i].Delete(xxh3.HashString(name), []byte(name))
			delete(models[i], name)
		default:
			models[i][name] = item{name, step}
			tables[i].Put(xxh3.HashString(name), []byte(name), models[i][name])
		}
	}
	for i, table := range tables {
		got := map[string]item{}
		for _, value := range contents(table) {
			got[value.name] = value
		}
		if !maps.Equal(got, models[i]) {
			t.Errorf("table %d has %d values, and its model %d", i, len(got), len(models[i]))
		}
	}
}

func filled(n int) *Table[item] {
	table := new(Table[item])
	for i := range n {
		name := fmt.Sprint(i)
		table.Put(xxh3.HashString(name), []byte(name), item{name: name})
	}
	return table
}

// Recovery inserts in order, and a client that deletes what it scans removes in order.
func TestWorkInOrderKeepsLeavesSmallAndGivesMemoryBack(t *testing.T) {
	var table Table[item]
	source := filled(100_000)
	for hash, value := range source.From(0) {
		table.Put(hash, []byte(value.name), value)
	}
	if largest := slices.MaxFunc(table.directory, func(a, b *leaf[item]) int { return len(a.slots) - len(b.slots) }); len(largest.slots) > 4*splitAt {
		t.Errorf("a leaf of %d values", len(largest.slots))
	}
	for hash, value := range source.From(0) {
		if some := table.Random(); xxh3.HashString(some.name) < hash {
			t.Fatalf("drew %v, which is deleted", some)
		}
		table.Delete(hash, []byte(value.name))
	}
	if table.Len() != 0 || len(table.directory) != 1 {
		t.Errorf("%d values and %d entries are left", table.Len(), len(table.directory))
	}
}

func TestRandomIsFair(t *testing.T) {
	const values, each = 500, 400
	table, counts := filled(values), map[item]int{}
	for range values * each {
		counts[table.Random()]++
	}
	// That is 7.5 standard deviations.
	if n := slices.Sorted(maps.Values(counts)); len(n) != values || n[0] < each-150 || n[values-1] > each+150 {
		t.Errorf("%d values were drawn, from %d to %d times", len(n), n[0], n[len(n)-1])
	}
}

func TestWarmFindsTheValuesThatAreThere(t *testing.T) {
	var table, empty Table[item]
	for i := range 200 {
		name := strconv.Itoa(i)
		table.Put(xxh3.HashString(name), []byte(name), item{name: name})
		probes := []Probe[item]{
			{Table: &table, Hash: xxh3.HashString(name)}, {Table: &empty, Hash: xxh3.HashString(name)},
			{Table: &table, Hash: xxh3.HashString("absent"), ToPut: true}, {Table: &table, Hash: xxh3.HashString("0")},
		}
		if got := Warm(probes, nil); !slices.Equal(got, []item{{name: name}, {name: "0"}}) {
			t.Fatalf("with %d values, got %v", i+1, got)
		}
	}
}
