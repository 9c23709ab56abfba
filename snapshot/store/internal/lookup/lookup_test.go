package lookup

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openPebble(t *testing.T) (*pebble.DB, *pebble.Options) { return openWith(t, FilterPolicy{}) }

func openWith(t *testing.T, policy pebble.FilterPolicy) (*pebble.DB, *pebble.Options) {
	opts := &pebble.Options{FS: vfs.NewMem(), FormatMajorVersion: pebble.FormatTableFormatV6, DisableAutomaticCompactions: true, L0StopWritesThreshold: 1000}
	opts.Levels[0].FilterPolicy, opts.TargetFileSizes[0] = policy, 16<<10
	opts.EnsureDefaults()
	db, err := pebble.Open("/db", opts)
	noError(t, err)
	t.Cleanup(func() { noError(t, db.Close()) })
	return db, opts
}

// Half of the keys begin alike for longer than an index tells apart.
func keyOf(n int) []byte { return fmt.Appendf(nil, "%s%d", strings.Repeat("k", n%2*40), n) }

func TestEveryAnswerIsPebbles(t *testing.T) {
	const keys = 2000
	for _, room := range []Options{
		{IndexBytes: 1 << 30, BlockBytes: 1 << 20, MaxOpenFiles: 1000},
		{IndexBytes: 20 << 10, MaxOpenFiles: 1000},
		{IndexBytes: 1 << 30, BlockBytes: 20 << 10, MaxOpenFiles: 5},
	} {
		random, noise := rand.New(rand.NewPCG(1, uint64(room.IndexBytes))), make([]byte, 3*BlockSize)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
		db, opts := openPebble(t)
		room.Pebble, room.Dir = opts, "/db"
		tables, known, s := New(room), 0, new(Scratch)
		for round := range 25 {
			for range 300 {
				size := random.IntN([]int{1, 100, 100, len(noise)}[random.IntN(40)*random.IntN(2)%4])
				switch key := keyOf(random.IntN(keys)); random.IntN(4) {
				case 0:
					noError(t, db.Delete(key, nil))
				case 1:
					noError(t, db.Set(key, bytes.Repeat([]byte{byte(round)}, size), nil))
				default:
					noError(t, db.Set(key, noise[len(noise)-size:], nil))
				}
			}
			from := keyOf(random.IntN(keys/2) * 2)
			switch noError(t, db.Flush()); round % 5 {
			case 3:
				noError(t, db.Compact(t.Context(), from, []byte("z"), false))
			case 4: // It leaves tables that are only a part of their files.
				noError(t, db.Excise(t.Context(), pebble.KeyRange{Start: from, End: append(from, '9')}))
			}
			tables.Follow(db)
			for n := range keys + 10 {
				got, found, knows := tables.Get(s, keyOf(n))
				want, closer, err := db.Get(keyOf(n))
				if knows && (found == errors.Is(err, pebble.ErrNotFound) || !bytes.Equal(got, want)) {
					t.Fatalf("round %d, key %d: got %d bytes and %v, not %d and %v", round, n, len(got), found, len(want), err)
				}
				if knows {
					known++
				}
				if closer != nil {
					noError(t, closer.Close())
				}
			}
			if size, _, _ := tables.Usage(); size > room.IndexBytes+room.BlockBytes+2*BlockSize || tables.open.Load() > int64(room.MaxOpenFiles) {
				t.Fatalf("it takes %d bytes and %d files", size, tables.open.Load())
			}
		}
		if all := known == 25*(keys+10); known == 0 || room.BlockBytes == 1<<20 && !all {
			t.Errorf("it knew %d answers", known)
		}
		if tables.Follow(nil); tables.open.Load()+tables.indexBytes.Load()+tables.filterBytes.Load() != 0 {
			t.Error("it still holds files")
		}
	}
}

func TestADamagedBlockGivesNoAnswer(t *testing.T) {
	db, opts := openPebble(t)
	noError(t, errors.Join(db.Set([]byte("key"), []byte("the value"), nil), db.Flush()))
	tables := New(Options{Pebble: opts, Dir: "/db", IndexBytes: 1 << 20, MaxOpenFiles: 1})
	tables.Follow(db)
	defer tables.Follow(nil)
	file, err := opts.FS.OpenReadWrite("/db/"+(*tables.version.Load())[0][0].name, vfs.WriteCategoryUnspecified)
	noError(t, err)
	data, err := io.ReadAll(file)
	noError(t, err)
	_, err = file.WriteAt([]byte("T"), int64(bytes.Index(data, []byte("the value"))))
	noError(t, errors.Join(err, file.Close()))
	if got, _, knows := tables.Get(new(Scratch), []byte("key")); knows {
		t.Errorf("got %q", got)
	}
}

func TestABusyBlockStaysInTheCacheWhileOthersPass(t *testing.T) {
	c, busy := newBlockCache(0), []byte("busy")
	for range 2 {
		c.offer(1, busy)
	}
	for tag := range uint64(100) {
		c.offer(2+tag, []byte("other"))
		if got, _ := c.get(1, nil); !bytes.Equal(got, busy) {
			t.Fatalf("got %q", got)
		}
	}
	for range 2 {
		c.offer(2, []byte("next"))
	}
	if got, _ := c.get(2, nil); string(got) != "next" {
		t.Errorf("got %q", got)
	}
}

func TestFilterHasItsKeysAndFewOthers(t *testing.T) {
	const keys = 50_000
	writer := FilterPolicy{}.NewWriter(pebble.TableFilter)
	for n := range keys {
		writer.AddKey(keyOf(n))
	}
	filter, found := writer.Finish(nil), [2]int{}
	for n := range 2 * keys {
		if (FilterPolicy{}).MayContain(pebble.TableFilter, filter, keyOf(n)) {
			found[n/keys]++
		}
	}
	// The sum pins the layout, which is part of the store's format.
	if sum := crc32.ChecksumIEEE(filter); found[0] != keys || found[1] > keys/80 || sum != 0xdb1dae40 {
		t.Errorf("it has %v of the keys that are in it and of others, and a sum of %#x", found, sum)
	}
}

func TestFilterOfAnotherPolicyIsNotProbed(t *testing.T) {
	db, opts := openWith(t, bloom.FilterPolicy(10))
	for n := range 100 {
		noError(t, db.Set(keyOf(n), nil, nil))
	}
	noError(t, db.Flush())
	tables := New(Options{Pebble: opts, Dir: "/db", IndexBytes: 1 << 20, MaxOpenFiles: 10})
	tables.Follow(db)
	defer tables.Follow(nil)
	for n := range 100 {
		if _, found, knows := tables.Get(new(Scratch), keyOf(n)); !found || !knows {
			t.Fatalf("key %d: got %v and %v", n, found, knows)
		}
	}
}
