package filters_test

import (
	"fmt"
	"log"

	"github.com/ffkv/ffkv/filters"
)

func ExampleCuckoo() {
	params := filters.DefaultCuckooParams()
	params.Capacity, params.FingerprintBytes = 100, 4
	sessions, err := filters.NewCuckoo(params, filters.NoLimit)
	if err != nil {
		log.Fatal(err)
	}
	defer sessions.Release()

	alice := []byte("alice")
	fmt.Println("insert:", sessions.Insert(alice))
	fmt.Println("alice:", sessions.Contains(alice), "bob:", sessions.Contains([]byte("bob")))
	fmt.Println("remove:", sessions.Remove(alice))
	fmt.Println("alice:", sessions.Contains(alice))
	fmt.Println("fingerprint bits:", sessions.Info().Tables[0].FingerprintBits)
	// Output:
	// insert: <nil>
	// alice: true bob: false
	// remove: true
	// alice: false
	// fingerprint bits: 32
}

func ExampleBloom() {
	seen, err := filters.NewBloom(filters.BloomParams{ErrorRate: 1e-9, Capacity: 2}, filters.NoLimit)
	if err != nil {
		log.Fatal(err)
	}
	defer seen.Release()

	// With no Expansion, the filter never grows.
	for _, name := range []string{"alice", "alice", "bob", "carol"} {
		isNew, err := seen.Insert([]byte(name))
		fmt.Println(name, isNew, err, seen.Contains([]byte(name)))
	}
	// Output:
	// alice true <nil> true
	// alice false <nil> true
	// bob true <nil> true
	// carol false non scaling filter is full false
}

func ExampleBatch() {
	seen, err := filters.NewBloom(filters.BloomParams{ErrorRate: 1e-9, Capacity: 1000, Expansion: 2}, filters.NoLimit)
	if err != nil {
		log.Fatal(err)
	}
	defer seen.Release()

	var batch filters.Batch
	alice, bob, carol := []byte("alice"), []byte("bob"), []byte("carol")
	fmt.Println(seen.Add(&batch, [][]byte{alice, bob, alice}, filters.NoLimit), batch.Refusal())
	fmt.Println(seen.Exists(&batch, [][]byte{bob, carol}))
	// Output:
	// [1 1 0] <nil>
	// [1 0]
}
