package monitor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/engine"
)

const (
	// restFactor keeps walks of the keys to half a percent of one core, unless the count would get older than longestRest.
	restFactor, longestRest = 200, 5 * time.Minute
	// walkPatience is how long a scrape waits for a walk, before it takes the last count.
	walkPatience = time.Second
	// maxNamed bounds the filters that the log has named and are still near their limit.
	maxNamed = 100
)

// nearLimit counts the filters that are near their limit. It names them in the log, as a label may not.
type nearLimit struct {
	db     *engine.Engine
	logger hclog.Logger
	last   atomic.Int64

	// walking guards the rest.
	walking sync.Mutex
	next    time.Time
	named   map[engine.KeyName]bool
}

func (n *nearLimit) count() float64 {
	if n.walking.TryLock() {
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer n.walking.Unlock()
			n.walk()
		}()
		select {
		case <-done:
		case <-time.After(walkPatience):
		}
	}
	return float64(n.last.Load())
}

func (n *nearLimit) walk() {
	started := time.Now()
	if started.Before(n.next) {
		return
	}
	count, named := int64(0), map[engine.KeyName]bool{}
	err := n.db.FiltersNearLimit(func(key engine.KeyName) {
		if count++; len(named) < maxNamed {
			named[key] = true
		}
	})
	if err != nil { // The engine has closed.
		return
	}
	for key := range named {
		if !n.named[key] {
			n.logger.Warn("a filter is near its limit", "db", key.DB, "key", hclog.Quote(key.Name[:min(len(key.Name), 256)]))
		}
	}
	n.last.Store(count)
	n.named, n.next = named, time.Now().Add(min(restFactor*time.Since(started), longestRest))
}
