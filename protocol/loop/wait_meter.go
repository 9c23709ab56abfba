package loop

import (
	"sync"
	"time"
)

const (
	// briefWait is the longest that a round should usually wait for the log, since new reads wait meanwhile.
	briefWait = 500 * time.Microsecond
	// While waits are longer, they are left to the connections' goroutines. After each retryTime, one round tries again.
	retryTime = 100 * time.Millisecond
)

// waitMeter knows how long the log has lately kept rounds waiting.
type waitMeter struct {
	mu    sync.Mutex
	usual time.Duration
	retry time.Duration
}

func (m *waitMeter) areBrief(now time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return now >= m.retry
}

// note does not let one long wait count for much.
func (m *waitMeter) note(took time.Duration, now time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.usual += (min(took, 2*briefWait) - m.usual) / 8; m.usual > briefWait && took > briefWait {
		m.retry = now + retryTime
	}
}
