package filters

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"testing"
)

func TestViewIsOnePointInTime(t *testing.T) {
	f, b := newCuckoo(t, cuckooParams(100_000, 2, 2), NoLimit), new(Batch)
	f.Add(b, strangers[:50_000], NoLimit)
	want, view := contents(f), Freeze(f)
	defer view.Release()

	var writer sync.WaitGroup
	writer.Go(func() {
		f.Add(b, strangers, NoLimit)
		f.Release()
	})
	during := viewBytes(view)
	writer.Wait()
	if !bytes.Equal(during, want) || !bytes.Equal(viewBytes(view), want) {
		t.Error("the view changed with the filter")
	}
}

func TestSlotThatStraddlesTwoPagesIsSetAside(t *testing.T) {
	f := newCuckoo(t, cuckooParams(10_000, 2, 2), NoLimit)
	want, view, table := contents(f), Freeze(f), f.tables[0]
	defer view.Release()
	table.set(8*PageSize/uint64(table.width), table.widthMask)
	if table.slots.data[PageSize-1] == 0 || table.slots.data[PageSize] == 0 || !bytes.Equal(viewBytes(view), want) {
		t.Error("the view changed, or the slot lies in one page")
	}
}

// pageStore keeps Deltas as the checkpoint store does.
type pageStore struct {
	header []byte
	pages  map[[2]int][]byte
}

func (s *pageStore) save(t *testing.T, d *Delta) (pages int) {
	defer d.Release()
	s.header = d.Header()
	maps.DeleteFunc(s.pages, func(key [2]int, _ []byte) bool { return slices.Contains(d.Discarded(), key[0]) })
	noError(t, d.EachPage(new([PageSize]byte), func(array, page int, data []byte) error {
		s.pages[[2]int{array, page}] = bytes.Clone(data)
		pages++
		return nil
	}))
	return pages
}

func (s *pageStore) requireHolds(t *testing.T, want []byte) {
	t.Helper()
	b, err := NewBuilder(s.header, NoLimit)
	noError(t, err)
	defer b.Abandon()
	for key, data := range s.pages {
		noError(t, b.SetPage(key[0], key[1], data))
	}
	if !bytes.Equal(contents(b.Filter()), want) {
		t.Fatal("the stored pages do not make the filter")
	}
}

func TestDeltasAddUpToTheFilter(t *testing.T) {
	f, b := newCuckoo(t, cuckooParams(5000, 2, 2), NoLimit), new(Batch)
	store := pageStore{pages: map[[2]int][]byte{}}
	items := slices.Concat(strangers[:40_000], strangers[:10_000])
	for round := range 6 {
		f.Add(b, items, NoLimit)
		want, delta := contents(f), FreezeChanges(f, false)
		f.Delete(b, items)
		store.save(t, delta)
		store.requireHolds(t, want)

		compact(f, b, NoLimit, func() {})
		lost := round%2 == 0
		if lost {
			FreezeChanges(f, false).Release()
		}
		f.Add(b, numbered(string(rune('a'+round)), 4000), NoLimit)
		store.save(t, FreezeChanges(f, lost))
		store.requireHolds(t, contents(f))
	}
}

func TestDeltaHoldsOnlyChangedPages(t *testing.T) {
	f, b := newBloom(t, BloomParams{ErrorRate: 0.01, Capacity: 1e6}, NoLimit), new(Batch)
	store := pageStore{pages: map[[2]int][]byte{}}
	f.Add(b, strangers[1:], NoLimit)
	store.save(t, FreezeChanges(f, false))
	f.Add(b, strangers, NoLimit)
	if pages := store.save(t, FreezeChanges(f, false)); pages != 1 {
		t.Errorf("one new item changed %d pages", pages)
	}
}
