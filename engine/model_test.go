package engine

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/filters"
)

const (
	bloom       = filters.KindBloom
	cuckoo      = filters.KindCuckoo
	modelWindow = 10 * time.Second
)

// model runs random operations on a filter of each kind, beside exact multisets.
// Tables, fingerprints and limits are so small that items collide and are
// refused all the time.
type model struct {
	t    *testing.T
	rng  *rand.Rand
	fs   *vfs.MemFS
	db   testDB
	now  atomic.Pointer[filters.Instant] // The engine reads it in the background too.
	opts Options

	bloomParams filters.BloomParams
	items       [][]byte
	copies      []uint64              // of each item, in the Cuckoo filter
	lastAdd     map[int]time.Duration // to the Bloom filter, in true time
	trueTime    time.Duration
	seen        map[string]int // how often each event happened
}

func newModel(t *testing.T, seed uint64, seen map[string]int) *model {
	rng := rand.New(rand.NewPCG(seed, 0))
	m := &model{
		t: t, rng: rng, fs: vfs.NewCrashableMem(), seen: seen,
		items: numbered("item", 1500), copies: make([]uint64, 1500), lastAdd: map[int]time.Duration{},
		bloomParams: filters.BloomParams{
			ErrorRate: []float64{0.5, 0.01}[rng.IntN(2)], Capacity: 1 + rng.Int64N(600), Expansion: rng.Int64N(3),
			Seed: &seed, Window: int64(seed%2) * int64(modelWindow/time.Second),
		},
	}
	m.now.Store(&filters.Instant{Wall: 500_000 * time.Hour})
	m.opts = Options{Dir: dataDir, MaxFilterBytes: 4096, Clock: func() filters.Instant { return *m.now.Load() }}
	m.open()
	bucketSize := 1 + rng.Int64N(4)
	m.on(bloom, func(tx *Tx, key []byte) error { return tx.BloomReserve(key, m.bloomParams) })
	m.on(cuckoo, func(tx *Tx, key []byte) error {
		return tx.CuckooReserve(key, filters.CuckooParams{
			ErrorRate: 0.9, Capacity: 2*bucketSize + rng.Int64N(40), BucketSize: bucketSize,
			MaxIterations: 1 + rng.Int64N(30), Expansion: rng.Int64N(5), Seed: &seed,
		})
	})
	return m
}

func (m *model) open() {
	m.opts.FS = m.fs
	m.now.Store(&filters.Instant{Wall: m.now.Load().Wall})
	m.db = openWith(m.t, m.opts)
}

func (m *model) on(kind filters.Kind, fn func(tx *Tx, key []byte) error) {
	m.t.Helper()
	key := keyFor(kind, "")
	m.db.write(key, func(tx *Tx) error { return fn(tx, key) })
}

func (m *model) subFilters(kind filters.Kind) (n int) {
	m.on(kind, func(tx *Tx, key []byte) error {
		stats, err := tx.Stats(key, kind)
		if n = stats.SubFilters; stats.Bytes > m.opts.MaxFilterBytes || stats.EstimatedRate > stats.ErrorRate {
			return fmt.Errorf("%s is past its limit or its rate: %+v", key, stats)
		}
		return err
	})
	return n
}

// pick draws items, the low numbers most often, so that many are repeats.
func (m *model) pick() (numbers []int, items [][]byte) {
	for range 1 + m.rng.IntN(40) {
		n := m.rng.IntN(1 + m.rng.IntN(len(m.items)))
		numbers, items = append(numbers, n), append(items, m.items[n])
	}
	return numbers, items
}

func (m *model) add(kind filters.Kind) {
	numbers, items := m.pick()
	subFilters := m.subFilters(kind)
	m.on(kind, func(tx *Tx, key []byte) (err error) {
		var outcomes []filters.Outcome
		if kind == bloom {
			outcomes, err = tx.BloomAdd(key, items, nil)
		} else {
			outcomes, err = tx.CuckooAdd(key, items, m.rng.IntN(5) == 0, nil)
		}
		for i, outcome := range outcomes {
			switch {
			case outcome == filters.Refused:
				m.seen[kind.String()+" refusal"]++
			case kind == bloom:
				m.lastAdd[numbers[i]] = m.trueTime
			case outcome == filters.Yes:
				m.copies[numbers[i]]++
			}
		}
		return err
	})
	if m.subFilters(kind) > subFilters {
		m.seen[kind.String()+" growth"]++
	}
}

func (m *model) deleteInserted() {
	var items [][]byte
	for _, n := range m.rng.Perm(len(m.items))[:300] {
		for m.copies[n] > 0 && m.rng.IntN(3) > 0 {
			items = append(items, m.items[n])
			m.copies[n]--
		}
	}
	m.on(cuckoo, func(tx *Tx, key []byte) error {
		outcomes, err := tx.CuckooDelete(key, items)
		if i := slices.Index(outcomes, filters.No); i >= 0 {
			return fmt.Errorf("false negative: cannot delete %s", items[i])
		}
		return err
	})
}

func (m *model) compact() {
	before := m.subFilters(cuckoo)
	if m.db.thin("", nil); m.subFilters(cuckoo) < before {
		m.seen["compaction"]++
	}
}

func (m *model) merge() {
	numbers, items := m.pick()
	dest, source, before := keyFor(bloom, ""), keyFor(bloom, "source"), m.db.digest(bloom, "")
	var outcomes []filters.Outcome
	err := m.db.Do(Write, [][]byte{dest, source}, func(tx *Tx) (err error) {
		defer tx.Delete(source)
		outcomes, err = tx.BloomAdd(source, items, &m.bloomParams)
		outcomes = slices.Clone(outcomes)
		return errors.Join(err, tx.BloomMerge(dest, [][]byte{source}))
	})
	if errors.Is(err, filters.ErrOverfull) || errors.Is(err, filters.ErrWindowed) {
		if m.seen["refused merge"]++; m.db.digest(bloom, "") != before {
			m.t.Fatal("a refused merge changed the filter")
		}
		return
	}
	noError(m.t, err)
	m.seen["merge"]++
	for i, n := range numbers {
		if outcomes[i] != filters.Refused {
			m.lastAdd[n] = m.trueTime
		}
	}
}

// passTime may also set the clock back, for good.
func (m *model) passTime() {
	d := time.Duration(m.rng.Int64N(int64(modelWindow / 2)))
	now := *m.now.Load()
	m.trueTime, now.Wall, now.Uptime = m.trueTime+d, now.Wall+d, now.Uptime+d
	if m.rng.IntN(10) == 0 {
		now.Wall -= 3 * d
	}
	m.now.Store(&now)
}

// unchangedBy checks that every byte of both filters comes through an event.
func (m *model) unchangedBy(event string, happen func()) {
	bloomDigest, cuckooDigest := m.db.digest(bloom, ""), m.db.digest(cuckoo, "")
	happen()
	if m.seen[event]++; m.db.digest(bloom, "") != bloomDigest || m.db.digest(cuckoo, "") != cuckooDigest {
		m.t.Fatalf("a %s changed a filter", event)
	}
}

func (m *model) restart() {
	crashed := m.fs.CrashClone(vfs.CrashCloneCfg{})
	if noError(m.t, m.db.Close()); m.rng.IntN(3) > 0 {
		m.fs = crashed
	}
	m.open()
}

func (m *model) dumpAndLoad() {
	for _, kind := range kinds {
		chunks := m.db.dump(kind, func() {})
		m.db.remove(kind, "")
		noError(m.t, m.db.load(kind, chunks...))
	}
}

func (m *model) step(filling bool) {
	switch choice := m.rng.IntN(100); {
	case choice < 2:
		m.unchangedBy("restart", m.restart)
	case choice < 4:
		m.unchangedBy("dump and load", m.dumpAndLoad)
	case choice < 6:
		m.unchangedBy("checkpoint", func() { noError(m.t, m.db.Checkpoint()) })
	case choice < 12:
		m.compact()
	case choice < 15:
		m.merge()
	case choice < 20:
		m.passTime()
	case choice < 40:
		m.add(bloom)
	case choice < 45 || !filling && choice < 90:
		m.deleteInserted()
	default:
		m.add(cuckoo)
	}
}

func (m *model) verify() {
	var live [][]byte
	for n, at := range m.lastAdd {
		if m.bloomParams.Window == 0 || m.trueTime-at <= modelWindow {
			live = append(live, m.items[n])
		}
	}
	slices.SortFunc(live, bytes.Compare)
	m.db.requirePresent(bloom, "", live)
	m.on(cuckoo, func(tx *Tx, key []byte) error {
		present, err := tx.MayContain(key, cuckoo, m.items)
		noError(m.t, err)
		counts, err := tx.CuckooCount(key, m.items)
		for n, want := range m.copies {
			if counts[n] < want || want > 0 && present[n] == filters.No {
				return fmt.Errorf("false negative or undercount: %s has %d copies, but count %d and presence %d", m.items[n], want, counts[n], present[n])
			}
		}
		return err
	})
}

func TestFiltersAgreeWithMultisetsThroughRestartsAndDumps(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(16) {
		m := newModel(t, seed, seen)
		t.Log("seed", seed)
		for step := range 400 {
			m.step(step/100%2 == 0)
			m.verify()
		}
	}
	want := []string{
		"Bloom growth", "Bloom refusal", "Cuckoo growth", "Cuckoo refusal", "checkpoint", "compaction",
		"dump and load", "merge", "refused merge", "restart",
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("the runs covered only %v", got)
	}
	t.Log(seen)
}
