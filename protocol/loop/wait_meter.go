package loop

import (
	"sync"
	"time"
)

const (
	// briefWait is the longest that a round should usually wait for the log, since new reads wait meanwhile.
	briefWait = 500 * time.Microsecond
	// Longer waits are left to the connections' goroutines: for retryTime, and until one of them has taken less than hopefulWait.
	// That is more than briefWait, since a goroutine also waits for a thread, and for the group before its own.
	retryTime   = 100 * time.Millisecond
	hopefulWait = 4 * briefWait
)

// waitMeter knows whether rounds can afford to wait for the log.
type waitMeter struct {
	mu       sync.Mutex
	usual    time.Duration
	retry    time.Duration
	hopeless bool
}

func (m *waitMeter) areBrief(now time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return now >= m.retry && !m.hopeless
}

// noteRound does not let one long wait count for much.
func (m *waitMeter) noteRound(took, now time.Duration) {
	m.mu.Lock()
	m.usual += (min(took, 2*briefWait) - m.usual) / 8
	slow := m.usual > briefWait && took > briefWait
	if m.mu.Unlock(); slow {
		m.giveUp(now)
	}
}

func (m *waitMeter) giveUp(now time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retry, m.hopeless = now+retryTime, true
}

func (m *waitMeter) noteGoroutine(took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hopeless = m.hopeless && took >= hopefulWait
}
