package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listing is a Loader that writes down what it gets.
type listing struct {
	mark  Mark
	lines []string
}

func (l *listing) Mark(mark Mark) { l.mark = mark }
func (l *listing) Finish() error  { return nil }

func (l *listing) Key(db int, k Key) error {
	l.lines = append(l.lines, fmt.Sprintf("db %d: %s %d %d %q", db, k.Name, k.Deadline, k.Body, k.Small))
	return nil
}

func (l *listing) Part(id uint64, part, value []byte) error {
	l.lines = append(l.lines, fmt.Sprintf("body %d: %s=%s", id, part, value))
	return nil
}

// The files are so small that they would end inside the range deletions.
func TestCheckpointOfManyFilesLoadsWhole(t *testing.T) {
	opts := Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger()}
	s := New(opts, Mark{})
	s.tableSize = 1
	put := func(c *Checkpoint, id uint64, value string, parts ...string) {
		for _, part := range parts {
			noError(t, c.PutPart(Body{ID: id}, []byte(part), []byte(value)))
		}
	}
	mark := Mark{Position: 1, NextID: 100, Seed: 7}
	noError(t, s.Write(mark, func(c *Checkpoint, db int) error {
		if id := uint64(10 * db); db == 1 || db == 2 {
			noError(t, c.Put(Key{Hash: 1, Name: []byte("kept"), Kind: 1, Body: id}))
			noError(t, c.Put(Key{Hash: 2, Name: []byte("gone"), Kind: 1, Body: id + 1}))
			put(c, id, "old", "a", "b", "c", "d", "e", "f")
			put(c, id+1, "old", "a")
		}
		return nil
	}))
	mark.Position, mark.Generations[2] = 2, 1
	noError(t, s.Write(mark, func(c *Checkpoint, db int) error {
		switch db {
		case 1:
			noError(t, c.Put(Key{Hash: 2, Name: []byte("gone")}))
			noError(t, c.DeleteParts(Body{ID: 10}, []byte("b"), []byte("e")))
			put(c, 10, "new", "a", "b", "d")
			noError(t, c.DeletePart(Body{ID: 10}, []byte("f")))
			noError(t, c.DeleteBody(Body{ID: 11}, largeBody))
		case 2:
			noError(t, c.Put(Key{Hash: 3, Name: []byte("fresh"), Kind: 3, Deadline: 1 << 40, Small: []byte("v")}))
		}
		return nil
	}))
	noError(t, s.Close())

	var got listing
	noError(t, Load(opts, &got))
	want := []string{
		`db 1: kept 0 10 ""`, "body 10: a=new", "body 10: b=new", "body 10: d=new", "body 10: e=old", `db 2: fresh 1099511627776 0 "v"`,
	}
	if got.mark != mark || !slices.Equal(got.lines, want) {
		t.Errorf("got %+v", got)
	}
}

func TestMarkOfAnotherVersionIsRefused(t *testing.T) {
	for version, want := range map[uint32]string{0: ErrMalformed.Error(), formatVersion + 1: "needs a newer ffkv"} {
		value := Mark{}.append(nil)
		be.PutUint32(value, version)
		if _, err := parseMark(value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %d: got %v", version, err)
		}
	}
}

func TestAStrayKeyIsMalformed(t *testing.T) {
	opts := Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger()}
	s := New(opts, Mark{})
	noError(t, s.Write(Mark{}, func(c *Checkpoint, db int) error {
		if db < Databases-1 {
			return nil
		}
		return c.set([]byte{0xff, 1}, nil)
	}))
	noError(t, s.Close())
	if err := Load(opts, new(listing)); !errors.Is(err, ErrMalformed) {
		t.Errorf("got %v", err)
	}
}

func TestChangesAreNotLaidOverAnotherState(t *testing.T) {
	opts, nothing := Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger()}, func(*Checkpoint, int) error { return nil }
	if err := New(opts, Mark{Position: 1}).Write(Mark{Position: 2}, nothing); err == nil {
		t.Error("an empty store passed for the one that was loaded")
	}
	s := New(opts, Mark{})
	noError(t, errors.Join(s.Write(Mark{Position: 1}, nothing), s.Close()))
	if err := New(opts, Mark{Position: 2}).Write(Mark{Position: 3}, nothing); err == nil {
		t.Error("an older store passed for the one that was loaded")
	}
}

func TestSalvageOfATableThatIsPartlyReplaced(t *testing.T) {
	for _, percent := range []int64{5, 75} {
		opts := Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger(), MinFree: 1 << 30}
		s, noise := New(opts, Mark{}), make([]byte, 400_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
		noError(t, s.Write(Mark{NextID: 1}, func(c *Checkpoint, db int) (err error) {
			for i := 0; i < 4000 && db == 0 && err == nil; i++ {
				err = c.Put(Key{Hash: uint64(i), Name: []byte("k"), Kind: 3, Small: noise[i*100:][:100]})
			}
			return err
		}))
		s.tableSize = 200 << 10
		_, err := s.rewriteSlice(span{appendSpace(nil, 0, 0), appendSpace(nil, 0, 1)})
		noError(t, errors.Join(err, s.Close()))
		file, err := opts.FS.OpenReadWrite("/store/000005.sst", vfs.WriteCategoryUnspecified)
		noError(t, err)
		info, _ := file.Stat() // It never fails.
		_, err = file.WriteAt([]byte("harm"), info.Size()*percent/100)
		noError(t, err)
		var got listing
		if holes, err := Salvage(opts, &got, nil); err != nil || len(holes.Damage) == 0 || len(got.lines) < 1500 || len(got.lines) > 4000 {
			t.Errorf("at %d%%: got %d keys, and %v", percent, len(got.lines), err)
		}
	}
}
