package main

import (
	"os"
	"runtime"
)

// spareThreads let connections go on while a sync, a checkpoint or a compaction has a thread.
// Go would make them wait for it, even with a core idle.
const spareThreads = 2

func tuneThreads() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareThreads)
	}
	shortenNaps()
}

// loopThreads leaves the spare ones to the rest of the daemon, or half of a small GOMAXPROCS.
func loopThreads() int { return max(runtime.GOMAXPROCS(0)-spareThreads, runtime.GOMAXPROCS(0)/2) }
