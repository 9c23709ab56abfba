package engine_test

import (
	"fmt"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

func Example() {
	db, err := engine.Open(engine.Options{}) // Set Dir to keep the data.
	if err != nil {
		fmt.Println(err)
		return
	}
	key, alice, bob := []byte("seen"), []byte("alice"), []byte("bob")
	err = db.Do(engine.Write, [][]byte{key}, func(tx *engine.Tx) error {
		if _, err := tx.BloomAdd(key, [][]byte{alice}, new(filters.DefaultBloomParams())); err != nil {
			return err
		}
		present, err := tx.MayContain(key, filters.KindBloom, [][]byte{alice, bob})
		fmt.Println(present)
		return err
	})
	fmt.Println(err, db.Close())
	// Output:
	// [1 0]
	// <nil> <nil>
}
