package filters

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// cuckooModel runs random operations on a filter, beside an exact multiset and,
// unless it is nil, a replica that sees only the changes.
type cuckooModel struct {
	t       *testing.T
	rng     *rand.Rand
	f       *Cuckoo
	replica Filter
	b       Batch
	limit   uint64
	items   [][]byte
	copies  []uint64 // of each item
}

func (m *cuckooModel) replicate() {
	if m.replica != nil {
		noError(m.t, m.replica.Apply(new(Batch), m.b.Changes()))
	}
}

func (m *cuckooModel) step(addShare int) {
	// A few items are repeated more often than a counter holds.
	i := m.rng.IntN(len(m.items) >> (7 * (m.rng.IntN(8) / 7)))
	item := m.items[i : i+1]
	switch choice := m.rng.IntN(100); {
	case choice == 0:
		compact(m.f, &m.b, m.limit, m.replicate)
		return
	case choice <= addShare:
		outcome := m.f.add(&m.b, item, choice%5 == 0, m.limit)[0]
		if outcome == Yes {
			m.copies[i]++
		} else if len(m.b.Changes()) > 0 {
			m.t.Fatalf("an add that answered %d made changes", outcome)
		}
	case m.copies[i] > 0:
		if m.f.Delete(&m.b, item)[0] != Yes {
			m.t.Fatalf("false negative: cannot delete %s", item[0])
		}
		m.copies[i]--
	default:
		return
	}
	m.replicate()
}

func (m *cuckooModel) verify() {
	var total uint64
	counts, present := m.f.Count(new(Batch), m.items), m.f.Exists(new(Batch), m.items)
	for i, want := range m.copies {
		if total += want; counts[i] < want || want > 0 && present[i] == No {
			m.t.Fatalf("false negative or undercount: %s has %d copies, but count %d and presence %d", m.items[i], want, counts[i], present[i])
		}
	}
	for i, count := range counts {
		if (present[i] == Yes) != (count > 0) {
			m.t.Fatalf("%s has count %d but presence %d", m.items[i], count, present[i])
		}
	}
	if info := m.f.Info(); info.Items != total || info.Bytes > m.limit {
		m.t.Errorf("%d copies within %d bytes, but %+v", total, m.limit, info)
	}
	if m.replica != nil {
		requireSame(m.t, m.replica, m.f)
		m.replica = rebuild(m.t, m.f)
	}
}

func TestCuckooAgreesWithAMultiset(t *testing.T)         { runCuckooModel(t, 60, false) }
func TestCuckooChangesRepeatEveryOperation(t *testing.T) { runCuckooModel(t, 30, true) }

// The tables and fingerprints are so small that items collide all the time.
func runCuckooModel(t *testing.T, seeds uint64, replicated bool) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			bucketSize := 1 + rng.Int64N(4)
			p := cuckooParams(2*bucketSize+rng.Int64N(40), bucketSize, rng.Int64N(5))
			p.ErrorRate, p.Seed, p.MaxIterations = 0.9, &seed, 1+rng.Int64N(30)
			m := &cuckooModel{t: t, rng: rng, limit: 2200 << rng.IntN(5), items: numbered("item", 500), copies: make([]uint64, 500)}
			m.f = newCuckoo(t, p, m.limit)
			if replicated {
				m.replica = rebuild(t, m.f)
			}
			for phase := range 80 {
				for range 200 {
					m.step([]int{70, 25, 5, 2}[phase/5%4])
				}
				m.verify()
			}
		})
	}
}
