package loop

import (
	"math"
	"sync"
	"time"
)

const (
	reviewTime = 10 * time.Millisecond
	// Lanes are added until each works less than mostLoad of the time. One is dropped if the rest would work less than leastLoad.
	mostLoad, leastLoad = 0.5, 0.3
	// waitWeight is how much a wait for the log counts against a round's work. Another lane would only make more and smaller syncs.
	waitWeight = 3
)

// loadMeter chooses the number of lanes.
type loadMeter struct {
	mu             sync.Mutex
	reviewed, work time.Duration
}

// note takes a round that has just ended. It returns how many lanes there should be, or 0 for as many as there are.
func (m *loadMeter) note(took, waited, now time.Duration, lanes int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.work += max(0, took-waitWeight*waited); now-m.reviewed < reviewTime {
		return 0
	}
	load := float64(m.work) / float64(now-m.reviewed)
	switch m.reviewed, m.work = now, 0; {
	case load > mostLoad*float64(lanes):
		return int(math.Ceil(load / mostLoad))
	case load < leastLoad*float64(lanes-1):
		return lanes - 1
	}
	return 0
}
