package engine_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Open a directory, add an item, and find it after a restart.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	db, err := engine.Open(engine.Options{Dir: dir})
	check(err)
	check(db.Bloom("seen").Reserve(filters.BloomParams{ErrorRate: 1e-6, Capacity: 10_000, Expansion: 2}))
	fmt.Println(db.Bloom("seen").Insert([]byte("alice")))
	check(db.Close())

	db, err = engine.Open(engine.Options{Dir: dir})
	check(err)
	fmt.Println(db.Bloom("seen").Contains([]byte("alice")))
	fmt.Println(db.Bloom("seen").Contains([]byte("bob")))
	check(db.Close())
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
}

func ExampleEngine_Cuckoo() {
	db, err := engine.Open(engine.Options{}) // With no Dir, nothing is stored.
	check(err)
	sessions, alice := db.Cuckoo("sessions"), []byte("alice")
	check(sessions.Reserve(filters.DefaultCuckooParams()))
	check(sessions.Insert(alice))
	fmt.Println(sessions.Contains(alice))
	fmt.Println(sessions.Remove(alice))
	fmt.Println(sessions.Contains(alice))
	fmt.Println(errors.Is(sessions.Reserve(filters.DefaultCuckooParams()), engine.ErrExists))
	check(db.Close())
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
	// true
}

// Add a batch of items and note the last of them, as one change.
func ExampleEngine_Do() {
	db, err := engine.Open(engine.Options{})
	check(err)
	seen, last := []byte("seen"), []byte("last")
	items := [][]byte{[]byte("alice"), []byte("alice"), []byte("bob")}
	check(db.Do(engine.Write, [][]byte{seen, last}, func(tx *engine.Tx) error {
		isNew, err := tx.BloomAdd(seen, items, &filters.BloomParams{ErrorRate: 1e-6, Capacity: 10_000, Expansion: 2})
		if err = errors.Join(err, tx.Refusal()); err != nil {
			return err
		}
		fmt.Println(isNew)
		return tx.Set(last, items[len(items)-1], engine.Never)
	}))
	check(db.Close())
	// Output: [1 0 1]
}
