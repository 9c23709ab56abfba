package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/snapshot/store"
)

const (
	// defaultMinFreeDisk is the floor on a filesystem of at least eight times that.
	defaultMinFreeDisk = 256 << 20
	pressureInterval   = 100 * time.Millisecond
	// starvedLooks is for how many of those intervals a refused write counts.
	starvedLooks = 100
	// changeWeight is about how much memory a byte of the log takes until its checkpoint, at worst.
	changeWeight = 4
)

// ErrDiskFull is wrapped by the refusals of a disk that is short of space.
var ErrDiskFull = errors.New("the disk is full")

var errNoSpace = fmt.Errorf("%w: the log has no room left; free some space, inodes or quota outside ffkv, and writes resume", ErrDiskFull)

// refuse is for a write that adds data.
func (d *disk) refuse() error {
	if d.starved.Store(starvedLooks); !d.log.HasSpare() {
		return errNoSpace
	}
	return d.errLow
}

func (d *disk) need() store.Need {
	switch {
	case d.starved.Load() > 0:
		return store.Starved
	case d.low.Load():
		return store.Low
	}
	return store.Usual
}

// DiskIsLow reports whether writes that add data are refused for lack of space.
func (e *Engine) DiskIsLow() bool { return e.disk != nil && e.disk.low.Load() }

func (d *disk) setFloor(floor uint64) {
	d.floor = int64(floor)
	d.errLow = fmt.Errorf("%w: the write would leave less than min_free_disk of %s; free some space or delete keys, and writes resume",
		ErrDiskFull, humanize.IBytes(uint64(d.floor)))
}

// lookAtDisk also bounds the log by what is left, on disk and in memory. A log that
// filled the disk would leave no room for the checkpoint that alone can remove it.
func (e *Engine) lookAtDisk() {
	d := e.disk
	d.looking.Lock()
	defer d.looking.Unlock()
	d.log.Reserve()
	spare := d.log.Available() - d.floor
	d.affordable.Store(min(max(spare, d.floor/4)/8, max(e.memory.Room(), e.memory.Limit()/32)/changeWeight))
	switch low := spare < 0 || !d.log.HasSpare(); {
	case d.low.Swap(low) == low:
	case low:
		e.opts.Logger.Warn("the disk is full: writes that add data are refused until there is space", "min_free_disk", humanize.IBytes(uint64(d.floor)))
	default:
		e.opts.Logger.Info("the disk has space again")
	}
}

// watchPressure asks for checkpoints while the disk is low or has just refused a write, since they free the log and what has been deleted.
func (e *Engine) watchPressure() {
	d := e.disk
	ticker := time.NewTicker(pressureInterval)
	defer ticker.Stop()
	for {
		select {
		case <-e.quit:
			return
		case <-ticker.C:
		}
		if e.lookAtDisk(); d.need() > store.Usual {
			d.starved.Add(-1)
			signal(d.pressed)
		}
		if e.tier != nil {
			e.lookAtTier()
		}
	}
}
