package store

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestReadingAheadKeepsTheOrderAndStopsAtAnError(t *testing.T) {
	const keys = 8 * batchesAhead
	db, err := pebble.Open("/db", &pebble.Options{FS: vfs.NewMem()})
	noError(t, err)
	defer func() { noError(t, db.Close()) }()
	for i := range keys {
		noError(t, db.Set([]byte{byte(i)}, make([]byte, batchBytes/3+i), nil))
	}
	for _, failAt := range []int{0, keys / 2, keys - 1, keys} {
		visited := 0
		err := eachAhead(db, span{}, func(key, value []byte) error {
			if int(key[0]) != visited || len(value) != batchBytes/3+visited {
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
