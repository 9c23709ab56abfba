package store

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

// Pebble panics if a compaction is cancelled just as it gets its turn.
func TestReclaimCanStopWaitingAtAnyMoment(t *testing.T) {
	const databases = 3
	opts, random := Options{FS: vfs.NewMem(), Dir: "/store", Logger: hclog.NewNullLogger()}, rand.New(rand.NewPCG(1, 1))
	s, mark := New(opts, Mark{}), Mark{NextID: 1}
	for i := range 6000 {
		mark.Position++
		noError(t, s.Write(mark, func(c *Checkpoint, db int) error {
			if db != i%databases {
				return nil
			}
			c.Freed(minDead)
			return c.Put(Key{Hash: 1, Name: []byte("key"), Kind: 3})
		}))
		for range 10 {
			s.patience, s.retryAt = time.Duration(random.IntN(100))*time.Microsecond, time.Time{}
			s.Reclaim(Usual)
		}
		if testing.Short() && i == 1000 {
			break
		}
	}
	for s.patience, s.retryAt = time.Minute, (time.Time{}); s.Reclaim(Usual); {
	}
	noError(t, s.Close())
	var got listing
	if noError(t, Load(opts, &got)); len(got.lines) != databases || len(s.pending) > 0 {
		t.Errorf("got %q, with %d spans left to rewrite", got.lines, len(s.pending))
	}
}
