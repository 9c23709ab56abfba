package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/cheggaaa/pb/v3"

	"github.com/ffkv/ffkv/snapshot/ffkf"
)

const (
	// quietTime is how long work goes on before it gets a bar.
	quietTime = 300 * time.Millisecond

	barTemplate = `{{string . "doing"}} {{counters . }} {{bar . }} {{speed . "%s/s" "-"}} {{rtime . "%s left" "" "-"}}`
	// A stream's length is not known.
	streamTemplate = `{{string . "doing"}} {{counters . }} {{speed . "%s/s" "-"}} {{etime . }}`
)

// progress shows on standard error how far long work has got, if that is a terminal.
type progress struct {
	mu      sync.Mutex
	bar     *pb.ProgressBar // nil if nobody can see it
	started time.Time
}

// newProgress takes a total in bytes, or -1.
func newProgress(doing string, total int64) *progress {
	if !isTerminal(os.Stderr) {
		return new(progress)
	}
	bar := pb.New64(max(total, 0)).SetTemplateString(barTemplate).Set("doing", doing).Set(pb.Bytes, true).Set(pb.CleanOnFinish, true)
	if total < 0 {
		bar.SetTemplateString(streamTemplate)
	}
	return &progress{bar: bar, started: time.Now()}
}

func (p *progress) add(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil {
		return
	}
	if p.bar.Add(bytes); p.bar.Total() > 0 && p.bar.Current() > p.bar.Total() {
		p.bar.SetTotal(p.bar.Current()) // It was an estimate.
	}
	if !p.bar.IsStarted() && time.Since(p.started) > quietTime {
		p.bar.Start()
	}
}

// end takes the bar away.
func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil && p.bar.IsStarted() {
		p.bar.Finish()
	}
	p.bar = nil
}

// Write lets a progress follow a reader, through [progress.following].
func (p *progress) Write(data []byte) (int, error) {
	p.add(len(data))
	return len(data), nil
}

func (p *progress) following(r io.Reader) io.Reader { return io.TeeReader(r, p) }

func (p *progress) followingPages(next ffkf.Source) ffkf.Source {
	return func() (ffkf.Page, error) {
		page, err := next()
		p.add(len(page.Payload()))
		return page, err
	}
}
