package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/ffkv/ffkv/filters"
)

const (
	meterInterval = 50 * time.Millisecond
	// refreshWait is the longest that a refusal waits for a collection.
	refreshWait = 50 * time.Millisecond
	// restFactor keeps the collections that refusals ask for to a tenth of the time.
	restFactor = 9
	// mostLooks is the longest of the intervals after much has been freed.
	mostLooks = int(time.Minute / meterInterval)
)

const (
	// minGarbage keeps collections from coming too often beside a cache.
	minGarbage = 96 << 20
	// minHeap is the least that the runtime applies GOGC to. Up to smallHeap, it would collect hundreds of times a second.
	minHeap, smallHeap = 4 << 20, 8 << 20
)

// runtimeLimit is GOMEMLIMIT, and runtimePercent GOGC.
var runtimeLimit, runtimePercent = debug.SetMemoryLimit(-1), gcPercent()

func gcPercent() int {
	percent := debug.SetGCPercent(100)
	debug.SetGCPercent(percent)
	return percent
}

// meter measures the heap after each collection, and has the collector keep garbage within bounds.
type meter struct {
	gauge      *Gauge
	requests   chan chan struct{}
	quit, done chan struct{}

	samples     []metrics.Sample
	cycles      uint64
	heapNoted   int64 // at the last look
	collectedAt int64 // heapNoted at the first look after the last collection
	softLimit   int64
	percent     int
	peakPages   int64

	// After much has been freed, the last measure may be mostly of that, and an idle
	// process would not collect for minutes. So the meter does, at growing intervals.
	peak            int64
	looksLeft, wait int
}

func startMeter(g *Gauge) *meter {
	m := &meter{
		gauge: g, percent: runtimePercent, requests: make(chan chan struct{}), quit: make(chan struct{}), done: make(chan struct{}),
		samples: []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}},
	}
	m.look()
	go m.run()
	return m
}

func (m *meter) stop() {
	close(m.quit)
	<-m.done
	debug.SetMemoryLimit(runtimeLimit)
	m.setPercent(runtimePercent)
}

// refresh reports false at once if the meter is busy or resting.
func (m *meter) refresh() (measured bool) {
	reply := make(chan struct{})
	select {
	case m.requests <- reply:
	default:
		return false
	}
	select {
	case <-reply:
		return true
	case <-time.After(refreshWait):
		return false
	}
}

func (m *meter) run() {
	defer close(m.done)
	ticker := time.NewTicker(meterInterval)
	defer ticker.Stop()
	var rested <-chan time.Time
	requests := m.requests
	collect := func(run func()) {
		started := time.Now()
		run()
		m.look()
		requests, rested = nil, time.After(restFactor*time.Since(started))
	}
	for {
		select {
		case <-m.quit:
			return
		case <-ticker.C:
			if m.look(); requests != nil && m.hasDroppedPages() {
				collect(debug.FreeOSMemory)
			} else if requests != nil && m.isStale() {
				collect(runtime.GC)
			}
		case <-rested:
			requests = m.requests
		case reply := <-requests:
			m.look()
			collect(runtime.GC)
			close(reply)
		}
	}
}

// hasDroppedPages reports that a large part of the heap was filter pages, such as a checkpoint has had set aside, and is now garbage.
func (m *meter) hasDroppedPages() bool {
	pages := int64(filters.HeldBytes()) - int64(filters.MappedBytes())
	m.peakPages = max(m.peakPages, pages)
	dropped := m.peakPages-pages > max(minHeadroom, pages+m.gauge.Noted())
	if dropped {
		m.peakPages = pages
	}
	return dropped
}

func (m *meter) isStale() bool {
	data := m.gauge.data.Load()
	if m.peak = max(m.peak, data); m.peak-data > max(m.peak/4, minHeadroom) {
		m.peak, m.looksLeft, m.wait = data, 0, 1
	}
	if m.looksLeft--; m.wait == 0 || m.wait > mostLooks || m.looksLeft > 0 || m.gauge.unnoted.Load() < max(data/4, minHeadroom) {
		return false
	}
	m.looksLeft, m.wait = m.wait, 2*m.wait
	return true
}

func (m *meter) look() {
	g := m.gauge
	metrics.Read(m.samples)
	cycles, live := m.samples[0].Value.Uint64(), int64(m.samples[1].Value.Uint64()+m.samples[2].Value.Uint64())
	mapped := int64(filters.MappedBytes())
	heapNoted := g.Noted() + int64(filters.HeldBytes()) - mapped
	if cycles != m.cycles {
		// The collection ended some time since the last look. Too much is the safer
		// error, since a refusal has it measured again.
		g.unnoted.Store(max(0, live-min(heapNoted, m.heapNoted)))
		m.collectedAt = heapNoted
	}
	m.cycles, m.heapNoted = cycles, heapNoted

	// Garbage gets as much headroom as work, and the collector is never left none.
	if limit := min(runtimeLimit, max(g.limit+g.headroom-mapped, live)+g.headroom); limit != m.softLimit {
		m.softLimit = limit
		debug.SetMemoryLimit(limit)
	}
	switch cache := g.cache.Load(); {
	case runtimePercent <= 0:
	case cache > 0:
		m.setPercent(max(1, int(float64(runtimePercent)*min(1, float64(max(live-cache, minGarbage))/float64(live+1)))))
	default:
		m.setPercent(percentAfterGrowth(runtimePercent, live, heapNoted-m.collectedAt, m.softLimit/2))
	}
}

// percentAfterGrowth allows the heap that GOGC would if the last collection had seen the data that has come since,
// up to a bound. So a load pays for no collection that can free nothing. It goes in steps, since each stops the world.
func percentAfterGrowth(percent int, live, grown, bound int64) int {
	goal := min(max(live+grown, smallHeap)/100*int64(100+percent), bound)
	return max(percent, int(goal/max(live, minHeap)-1)*100)
}

func (m *meter) setPercent(percent int) {
	if percent != m.percent {
		m.percent = percent
		debug.SetGCPercent(percent)
	}
}
