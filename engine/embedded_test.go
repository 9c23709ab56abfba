package engine_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

// BenchmarkEmbedded adds items to a Bloom filter for 20 million, and looks them up, so many in each call.
func BenchmarkEmbedded(b *testing.B) {
	for _, size := range []int{1, 1000} {
		db, err := engine.Open(engine.Options{Dir: b.TempDir(), Durability: engine.EverySec})
		check(err)
		check(db.Bloom("k").Reserve(filters.BloomParams{ErrorRate: 0.01, Capacity: 20_000_000, Expansion: 2}))
		keys, items := [][]byte{[]byte("k")}, make([][]byte, size)
		for i := range items {
			items[i] = fmt.Appendf(nil, "%024d", i)
		}
		run := func(name string, access engine.Access, op func(tx *engine.Tx) ([]filters.Outcome, error)) {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				for round := uint64(0); b.Loop(); round++ {
					for _, item := range items {
						binary.LittleEndian.PutUint64(item, round)
					}
					check(db.Do(access, keys, func(tx *engine.Tx) error {
						_, err := op(tx)
						return errors.Join(err, tx.Refusal())
					}))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/item")
			})
		}
		run("add", engine.Write, func(tx *engine.Tx) ([]filters.Outcome, error) { return tx.BloomAdd(keys[0], items, nil) })
		run("lookup", engine.Read, func(tx *engine.Tx) ([]filters.Outcome, error) {
			return tx.MayContain(keys[0], filters.KindBloom, items)
		})
		check(db.Close())
	}
}
