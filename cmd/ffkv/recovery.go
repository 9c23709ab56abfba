package main

import (
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/cmd/internal/reads"
	"github.com/ffkv/ffkv/engine"
)

const progressInterval = 2 * time.Second

// openEngine logs how far it has come, at every interval.
func openEngine(opts engine.Options, interval time.Duration) (db *engine.Engine, err error) {
	if opts.Dir == "" {
		return engine.Open(opts)
	}
	var read atomic.Int64
	total, opened := max(reads.Total(opts.Dir, 1), 1), make(chan struct{})
	opts.FS = reads.Watch(func(bytes int) { read.Add(int64(bytes)) })
	go func() {
		defer close(opened)
		db, err = engine.Open(opts)
	}()
	for ticks := time.Tick(interval); ; {
		select {
		case <-opened:
			return db, err
		case <-ticks:
			done := min(read.Load(), total)
			if opts.Storage == engine.Hybrid { // It reads only a part, of a size that no file shows.
				opts.Logger.Info("recovering", "read", humanize.IBytes(uint64(read.Load())))
				continue
			}
			opts.Logger.Info("recovering", "percent", min(100*done/total, 99), "read", humanize.IBytes(uint64(done)), "of", humanize.IBytes(uint64(total)))
		}
	}
}
