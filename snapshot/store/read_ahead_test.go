package store

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestReadingAheadKeepsTheOrderAndStopsAtAnError(t *testing.T) {
	const keys = 250
	db, err := pebble.Open("/db", &pebble.Options{FS: vfs.NewMem(), DisableAutomaticCompactions: true, L0StopWritesThreshold: keys})
	noError(t, err)
	defer func() { noError(t, db.Close()) }()
	size := func(i int) int { return batchBytes/3 + i + 20<<20*(1-min(1, i%100)) }
	noise := make([]byte, size(200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
	for i := range keys {
		if noError(t, db.Set([]byte{byte(i)}, noise[:size(i)], nil)); i%20 == 0 {
			noError(t, db.Flush())
		}
	}
	some := span{[]byte{21}, []byte{61}}
	if pieces, _ := splitByTables(db, some); len(pieces) < 2 || pieces[0].start[0] != 21 || pieces[1].start[0] <= 21 || pieces[len(pieces)-1].start[0] >= 61 {
		t.Errorf("%v is split into %v", some, pieces)
	}
	for _, failAt := range []int{0, keys / 2, keys - 1, keys} {
		visited := 0
		err := eachAhead(db, span{}, func(key, value []byte) error {
			if int(key[0]) != visited || len(value) != size(visited) {
				t.Errorf("entry %d has the key %v and %d bytes", visited, key, len(value))
			}
			if visited++; visited > failAt {
				return ErrMalformed
			}
			return nil
		})
		if errors.Is(err, ErrMalformed) != (failAt < keys) || visited != min(failAt+1, keys) {
			t.Errorf("failing at %d, it visited %d and returned %v", failAt, visited, err)
		}
	}
}
