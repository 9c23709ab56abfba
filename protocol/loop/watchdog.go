package loop

import (
	"sync"
	"time"
)

// patience is how often a watchdog looks at a runner that is at work. Less would mistake the system's time slices for a stall.
const patience = 5 * time.Millisecond

// watchdog calls stuck each time that it sees a round again. It never does so after finish, and has no timer running while the runner is idle.
type watchdog struct {
	stuck func()

	mu           sync.Mutex
	timer        *time.Timer
	armed        bool
	inRound      bool
	rounds, seen uint64
}

func (w *watchdog) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inRound, w.rounds = true, w.rounds+1; !w.armed {
		w.arm()
	}
}

func (w *watchdog) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inRound = false
}

func (w *watchdog) arm() {
	if w.armed, w.seen = true, w.rounds; w.timer == nil {
		w.timer = time.AfterFunc(patience, w.look)
	} else {
		w.timer.Reset(patience)
	}
}

func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	moved := w.rounds != w.seen
	if w.inRound && !moved {
		w.stuck()
	}
	if w.armed = false; w.inRound || moved {
		w.arm()
	}
}
