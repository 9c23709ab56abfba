package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
)

// neighbour returns a name that shares a key's shard.
func (db testDB) neighbour(key []byte, prefix string) []byte {
	for i := 0; ; i++ {
		if name := fmt.Append(nil, prefix, i); shardIndex(db.seed.hash(name)) == shardIndex(db.seed.hash(key)) {
			return name
		}
	}
}

func (db testDB) claimCount() int {
	db.claims.mu.Lock()
	defer db.claims.mu.Unlock()
	return len(db.claims.list)
}

// Each read hangs in the disk. If a filter waited for it, the test would too.
func TestADiskReadHoldsUpNoOtherFilter(t *testing.T) {
	set, member := []byte("set"), []byte("member:1")
	inRun := func(access Access, fn func(tx *Tx, hang func()) error) func(*Session, func()) error {
		return func(s *Session, hang func()) error {
			return s.runOn(access, set, func(tx *Tx) error { return fn(tx, hang) })
		}
	}
	for what, read := range map[string]func(s *Session, hang func()) error{
		"a name": func(s *Session, hang func()) error {
			hang()
			return s.runOn(Write, set, func(*Tx) error { return nil })
		},
		"a member": inRun(Read, func(tx *Tx, hang func()) error { hang(); _, err := hasMember(tx, set, member); return err }),
		"a pop after a change": inRun(Write, func(tx *Tx, hang func()) error {
			tx.Expire(set, endOfTime/2)
			hang()
			return tx.SetPop(set, 1, func([]byte) {})
		}),
		"a scan": func(s *Session, hang func()) error {
			hang()
			_, err := s.Scan(0, 10, func([]byte, Kind) {})
			return err
		},
		"all keys": func(s *Session, hang func()) error { hang(); return s.Keys(func([]byte, Kind) {}) },
		"a backup": func(s *Session, hang func()) (err error) {
			defer s.EndTransfers()
			_, err = s.StartExport(ExportOptions{})
			hang()
			for page := []byte{0}; err == nil && page != nil; {
				page, err = s.ExportPage(nil)
			}
			return err
		},
	} {
		t.Run(what, func(t *testing.T) {
			disk, hanging, hung, release := simdisk.New(), new(atomic.Bool), make(chan struct{}), make(chan struct{})
			disk.Before = func(op simdisk.Op) error {
				if readsTable(op) && hanging.CompareAndSwap(true, false) {
					close(hung)
					<-release
				}
				return nil
			}
			db := hybridWith(t, Options{FS: disk, CacheBytes: noCache}, func(db testDB) { db.addMembers("set", numbered("member", 1000)) })
			key := db.neighbour(set, "filter")
			filter := db.Bloom(string(key))
			noError(t, filter.Reserve(filters.DefaultBloomParams()))
			time.Sleep(20 * time.Millisecond) // Pebble looks at its tables, which is not the read that should hang.

			var others sync.WaitGroup
			others.Go(func() { noError(t, read(db.NewSession(), func() { hanging.Store(true) })) })
			<-hung
			if what == "a member" {
				noError(t, db.Checkpoint()) // Only a transaction that is halfway holds that up.
			}
			if claimed := db.claimCount(); claimed > 0 { // Two more get in line, and both want the filter.
				others.Go(func() { noError(t, db.Do(Write, [][]byte{set, key}, func(*Tx) error { return nil })) })
				eventually(t, "one waits", func() bool { return db.claimCount() == 2 })
				others.Go(func() { noError(t, db.NewSession().RunAll(Write, func(*Tx) error { return nil })) })
				eventually(t, "both wait", func() bool { return db.claimCount() == 3 })
			}
			_, insertErr := filter.Insert(member)
			found, err := filter.Contains(member)
			if noError(t, errors.Join(insertErr, err)); !found {
				t.Error("the item is not there")
			}
			close(release)
			others.Wait()
		})
	}
}

// Each transaction moves a member between two sets, and counts that in a string and a filter. It reads the
// disk between its changes, where others would see half of it, and so would a checkpoint.
func TestTransactionsStayWholeWhileTheyReadTheDisk(t *testing.T) {
	disk, members := simdisk.New(), numbered("member", 2*maxPacked)
	disk.Before = func(op simdisk.Op) error {
		if readsTable(op) {
			runtime.Gosched()
		}
		return nil
	}
	group := func(n int) [][]byte { return numbered(fmt.Sprint("group", n), 4) }
	const groups = 3
	db := hybridWith(t, Options{FS: disk, CacheBytes: noCache * 16}, func(db testDB) {
		for n := range groups {
			db.addMembers(string(group(n)[0]), append(numbered("stays", 2*maxPacked), members...))
			db.addMembers(string(group(n)[1]), numbered("stays", 2*maxPacked))
		}
	})
	move := func(tx *Tx, keys [][]byte, member []byte) error {
		_, appendErr := tx.Append(keys[2], []byte{0})
		from := 1
		if there, _ := hasMember(tx, keys[0], member); there {
			from = 0
		}
		_, removeErr := tx.RemoveFields(keys[from], Set, [][]byte{member})
		_, addErr := tx.SetAdd(keys[1-from], [][]byte{member})
		return errors.Join(appendErr, removeErr, addErr, addTo(tx, keys[3], filters.KindCuckoo, members[:1]))
	}
	check := func(tx *Tx, keys [][]byte, member []byte) error {
		moves, lengthErr := tx.StringLength(keys[2])
		first, firstErr := hasMember(tx, keys[0], member)
		second, secondErr := hasMember(tx, keys[1], member)
		counts, err := tx.CuckooCount(keys[3], members[:1])
		a, _ := tx.Fields(keys[0], Set)
		b, _ := tx.Fields(keys[1], Set)
		if err = errors.Join(err, lengthErr, firstErr, secondErr); err == nil && (first == second || counts[0] != uint64(moves) || a.Len()+b.Len() != 3*len(members)) {
			err = fmt.Errorf("after %d or %d moves, a member is in %v and %v, of %d and %d", moves, counts[0], first, second, a.Len(), b.Len())
		}
		return err
	}
	var clients sync.WaitGroup
	failures := make([]error, 8)
	for i := range failures {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for round := 0; round < 1000/stride() && failures[i] == nil; round++ {
				keys, member := group(random.IntN(groups)), members[random.IntN(len(members))]
				switch n := random.IntN(100); {
				case n == 0:
					failures[i] = db.Checkpoint()
					restarted, err := Open(Options{FS: disk.Killed(), Dir: dataDir, Storage: Storage(round % 2)})
					if failures[i] = errors.Join(failures[i], err); err == nil {
						failures[i] = errors.Join(restarted.Do(Read, keys, func(tx *Tx) error { return check(tx, keys, member) }), restarted.Close())
					}
				case n < 3:
					failures[i] = db.NewSession().RunAll(Read, func(tx *Tx) error { return check(tx, keys, member) })
				case n < 50:
					failures[i] = db.Do(Write, keys, func(tx *Tx) error { return move(tx, keys, member) })
				default:
					failures[i] = db.Do(Read, keys, func(tx *Tx) error { return check(tx, keys, member) })
				}
			}
		})
	}
	clients.Wait()
	if noError(t, errors.Join(failures...)); db.claimCount() != 0 {
		t.Error("a claim is left")
	}
}

// Names are read with no claim, so their keys can change and go back to the disk meanwhile.
func TestNamesAreReadAgainAfterACheckpoint(t *testing.T) {
	key := []byte("key")
	db := hybridWith(t, Options{FS: simdisk.New()}, func(db testDB) { db.store("key", []byte("old")) })
	tx, names := &db.NewSession().tx, new(storedNames)
	tx.hold(shardIndex(db.seed.hash(key)))
	tx.fetch(0, [][]byte{key})
	noError(t, names.read(tx, 0, 1))

	db.store("key", []byte("new"))
	noError(t, db.Checkpoint())
	if got, _, _ := tx.Get(key); string(got) != "new" || !names.forgetIfStale(tx.shard(tx.held[0])) {
		t.Errorf("got %q, or a scan would go by the old names", got)
	}
}
