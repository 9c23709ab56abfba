package engine

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
)

var (
	crashCount = flag.Int("crashes", 1000, "how often the crash simulation loses power")
	firstSeed  = flag.Uint64("seed", 0, "the first seed of the crash simulation")
	thorough   = flag.Bool("thorough", false, "put a fault in every place, and not in every third")
)

const crashesPerSeed = 50

// stride thins the cases out, most of all under -short, which is for the race detector.
func stride() int {
	switch {
	case testing.Short():
		return 5
	case *thorough:
		return 1
	}
	return 3
}

// Each seed is a chain of lives on one disk. It fixes their settings, commands, crash
// points and damage, but not how the goroutines interleave.
func TestCrashSimulation(t *testing.T) {
	crashes := *crashCount
	if testing.Short() {
		crashes /= stride()
	}
	held := filters.HeldBytes()
	var kills, duringRecovery, hybrid atomic.Int64
	t.Run("seed", func(t *testing.T) {
		for i := range uint64((crashes + crashesPerSeed - 1) / crashesPerSeed) {
			t.Run(fmt.Sprint(*firstSeed+i), func(t *testing.T) {
				t.Parallel()
				random, left := rand.New(rand.NewPCG(*firstSeed+i, 0)), freshRemains()
				for crashes, lives := 0, 1; crashes < crashesPerSeed; lives++ {
					l := randomLife(random, left)
					countdown := crashAtRandom(random, l)
					var err error
					if left, err = l.live(); err != nil {
						t.Fatalf("life %d: %v", lives, err)
					}
					switch crashed := countdown.Load() < 0; {
					case random.IntN(4) == 0:
						kills.Add(1)
						continue
					case crashed && left.ledger == l.from.ledger:
						duringRecovery.Add(1)
						fallthrough
					case crashed:
						crashes++
						hybrid.Add(int64(l.opts.Storage))
					}
					left = left.afterPowerLoss(random)
				}
				last := randomLife(random, left)
				last.units = 0
				_, err := last.live()
				noError(t, err)
			})
		}
	})
	t.Logf("%d of the losses of power came with hybrid storage and %d during recovery, and there were %d kills besides",
		hybrid.Load(), duringRecovery.Load(), kills.Load())
	if leaked := int64(filters.HeldBytes() - held); leaked != 0 {
		t.Errorf("%d bytes of filters were never released", leaked)
	}
}

// A start is a small part of a life, and has steps that must be in just the right order.
func TestPowerLossAtEachOperationOfAStart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, start := range []remains{freshRemains(), usedRemains(t)} {
		var mu sync.Mutex
		var crashes []remains
		l := faultyLife(start, 0, Strict)
		l.units, l.meddle = 0, func(op simdisk.Op) error {
			mu.Lock()
			defer mu.Unlock()
			for i := 0; i < 10 && op.Kind == simdisk.Sync; i += stride() {
				crashes = append(crashes, l.from.afterPowerLoss(random))
			}
			return nil
		}
		_, err := l.live()
		noError(t, err)
		for _, left := range crashes {
			next := faultyLife(left, 0, Strict)
			next.units = 0
			_, err := next.live()
			noError(t, err)
		}
	}
}

func randomLife(random *rand.Rand, from remains) *life {
	from.disk.SetCapacity(simdisk.Roomy)
	l := &life{
		from: from, seed: random.Uint64(), workers: 1 + random.IntN(4), units: 1 + random.IntN(40),
		opts: Options{Durability: Durability(random.IntN(3) / 2), CheckpointWALBytes: 16 << 10 << random.IntN(5)},
	}
	// A directory goes from one storage to the other, also after a crash.
	l.opts.Storage, l.opts.CacheBytes = Storage(random.IntN(2)), 16<<10<<random.IntN(8)
	if random.IntN(3) == 0 {
		l.opts.MinFreeDisk, l.tolerate = 1<<20, func(err error) bool { return errors.Is(err, ErrDiskFull) }
	}
	return l
}

// crashAtRandom picks a sort of operation first, so that the rare ones get their share,
// and crashes at one of those or just after it.
func crashAtRandom(random *rand.Rand, l *life) (countdown *atomic.Int64) {
	kinds := []simdisk.Kind{simdisk.Create, simdisk.Write, simdisk.Sync, simdisk.Rename, simdisk.Remove, "", ""}
	kind, place := kinds[random.IntN(len(kinds))], []string{"", "", "/wal", "/wal", "/checkpoint"}[random.IntN(5)]
	afterRecovery, skipped := random.IntN(4) > 0, new(atomic.Int64)
	skipped.Store(random.Int64N(2 << random.IntN(6)))
	countdown = new(atomic.Int64)
	countdown.Store(random.Int64N(3))
	l.meddle = func(op simdisk.Op) error {
		matches := (kind == "" || op.Kind == kind) && strings.Contains(op.Path, place) && (!afterRecovery || l.ledger.Load() != nil)
		if op.Kind != simdisk.Read && (skipped.Load() < 0 || matches && skipped.Add(-1) < 0) && countdown.Add(-1) < 0 {
			l.crash()
		}
		return nil
	}
	return countdown
}
