package store

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func digest(f filters.Filter) ffkf.Digest {
	view := filters.Freeze(f)
	defer view.Release()
	return ffkf.DigestOf(view)
}

// Repeats make the filter replace its overflow, so range deletions lie among
// the pages, and the files are so small that they would end inside them.
func TestCheckpointOfManyFilesLoadsWhole(t *testing.T) {
	opts := Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger()}
	s, err := Open(opts)
	noError(t, err)
	s.tableSize = 1
	f, err := filters.NewCuckoo(filters.DefaultCuckooParams(), filters.NoLimit)
	noError(t, err)
	defer f.Release()
	want := Mark{NextID: 8}
	for ; want.Position < 3; want.Position++ {
		var items [][]byte
		for i := range 10_000 {
			items = append(items, fmt.Append(nil, want.Position, i))
		}
		f.Add(new(filters.Batch), slices.Repeat(items, 2), filters.NoLimit)
		delta := filters.FreezeChanges(f, false)
		noError(t, s.Write(Mark{want.Position + 1, want.NextID}, func(c *Checkpoint) error { return c.Put("name", 7, delta) }))
		delta.Release()
	}
	noError(t, s.Close())

	var found []string
	got, err := Load(opts, func(name string, id uint64, loaded filters.Filter) {
		found = append(found, fmt.Sprint(name, id, digest(loaded) == digest(f)))
		loaded.Release()
	})
	if noError(t, err); got != want || !slices.Equal(found, []string{"name7 true"}) {
		t.Errorf("got %+v and %q", got, found)
	}
}
