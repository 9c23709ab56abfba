package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
)

// remains is what one life of an engine leaves to the next.
type remains struct {
	disk *simdisk.Disk
	expectation
}

func freshRemains() remains {
	nothing := new(ledger)
	for f := range nothing.history {
		nothing.history[f] = []version{{}}
	}
	return remains{simdisk.New(), expectation{ledger: nothing, now: newTestClock().now()}}
}

func (r remains) copy() remains { return remains{r.disk.Killed(), r.expectation} }

func (r remains) afterPowerLoss(random *rand.Rand) remains {
	r.disk, r.lostPower = r.disk.AfterPowerLoss(random), true
	return r
}

// life opens an engine on some remains, checks it against them, runs a workload, and closes it.
type life struct {
	from           remains
	opts           Options
	seed           uint64
	workers, units int
	// meddle is called ahead of each file operation, until the life has crashed.
	meddle func(simdisk.Op) error
	// tolerate says which errors of the engine the meddling excuses. It may be nil.
	tolerate func(error) bool
	// finally, if set, runs after the workload.
	finally func() error

	engine *Engine
	clock  testClock
	// ticking is held to move the clock, and shared from a change until it is in the ledger.
	ticking  sync.RWMutex
	families [simFamilies]sync.Mutex
	ledger   atomic.Pointer[ledger] // nil until the check has passed

	crashing sync.Once
	crashed  atomic.Bool
	left     remains
	fatal    error // with which Pebble ended the process
}

// crash keeps what the death of the process would leave now. The engine then winds down.
func (l *life) crash() {
	l.crashing.Do(func() {
		l.left.expectation = l.from.expectation
		if ledger := l.ledger.Load(); ledger != nil {
			ledger.with(func() { l.left.expectation = expectation{ledger: ledger, promises: ledger.promises} })
		}
		l.left.disk = l.from.disk.Killed()
		l.left.now = max(l.from.now, l.clock.now())
		l.crashed.Store(true)
	})
}

// hangTime only ends a hang.
const hangTime = 2 * time.Minute

// live returns what is left at the crash or, if there is none, at the end.
func (l *life) live() (remains, error) {
	ended, fatal := make(chan error, 1), make(chan error, 1)
	l.opts.Dir, l.opts.FS, l.opts.Clock = dataDir, l.from.disk, l.clock.read
	l.opts.OnFatal = func(err error) {
		l.crash()
		fatal <- err
		select {}
	}
	l.from.disk.Before = func(op simdisk.Op) error {
		if l.meddle == nil || l.crashed.Load() {
			return nil
		}
		return l.meddle(op)
	}
	go func() { ended <- l.run() }()
	select {
	case err := <-ended:
		l.crash()
		return l.left, err
	case l.fatal = <-fatal:
		return l.left, l.excuse(l.fatal)
	case <-time.After(hangTime):
		stacks := make([]byte, 1<<20)
		return remains{}, fmt.Errorf("it hangs:\n%s", stacks[:runtime.Stack(stacks, true)])
	}
}

// excuse takes in a restore that failed, and that the disk has no room to remove.
func (l *life) excuse(err error) error {
	if err != nil && l.tolerate != nil && !errors.As(err, new(unreadable)) && (l.tolerate(err) || errors.Is(err, ErrRestoring)) {
		return nil
	}
	return err
}

func (l *life) run() (err error) {
	// With the clock set back, a key is gone only if its expiry was logged.
	l.clock.millis.Store(1)
	if l.engine, err = Open(l.opts); err != nil {
		return l.excuse(err)
	}
	defer func() { err = cmp.Or(err, l.excuse(l.engine.Close())) }()
	var got [simFamilies]familyState
	opened := new(ledger)
	for f := range family(simFamilies) {
		if got[f], err = l.observe(f); err != nil {
			return err
		}
		opened.history[f] = []version{{state: got[f]}}
	}
	if err := l.from.check(got); err != nil {
		return err
	}
	l.ledger.Store(opened) // Whatever a start shows is durable.
	l.clock.millis.Store(int64(l.from.now))

	failures := make([]error, l.workers)
	var working sync.WaitGroup
	for i := range failures {
		working.Go(func() { failures[i] = l.newWorker(i).work() })
	}
	if working.Wait(); l.finally != nil {
		failures = append(failures, l.finally())
	}
	return errors.Join(failures...)
}

// observe shows nothing to anyone, so it does not wait. It outlasts one read that was made to fail.
func (l *life) observe(f family) (state familyState, err error) {
	for range 2 {
		err = l.engine.ownSession().Run(Freeze, f.names(), func(tx *Tx) error {
			state = f.read(tx)
			return nil
		})
		if err == nil || l.excuse(err) != nil {
			break
		}
	}
	return state, err
}
