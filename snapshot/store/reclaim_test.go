package store

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

// Pebble panics if a compaction is cancelled just as it gets its turn, or is asked for during a close.
func TestReclaimCanStopWaitingAtAnyMoment(t *testing.T) {
	const databases = 3
	random, shortened := rand.New(rand.NewPCG(1, 1)), map[bool]int{false: 1, true: 5}[testing.Short()]
	for stores, checkpoints := range map[int]int{1: 4000 / shortened, 500 / shortened: databases} {
		for range stores {
			opts := Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger()}
			s, mark := New(opts, Mark{}), Mark{NextID: 1}
			for i := range checkpoints {
				mark.Position++
				noError(t, s.Write(mark, func(c *Checkpoint, db int) error {
					if db != i%databases {
						return nil
					}
					c.Freed(minDead)
					return c.Put(Key{Hash: 1, Name: []byte("key"), Kind: 3})
				}))
				for range 1 + random.IntN(20) {
					s.patience, s.retryAt = time.Duration(random.IntN(100)*random.IntN(2))*time.Microsecond, time.Time{}
					s.Reclaim(Usual)
				}
			}
			noError(t, s.Close())
			var got listing
			if noError(t, Load(opts, &got)); len(got.lines) != databases {
				t.Fatalf("got %q", got.lines)
			}
		}
	}
}
