package engine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/wal"
)

// DraftPrefix starts the name of whatever is not yet whole, and can be deleted.
const DraftPrefix = ".ffkv-partial-"

// ErrNotUnused is the error of a directory that has something in it.
var ErrNotUnused = errors.New("is not empty, and is left as it is")

// Draft is a data directory that nobody sees until it is whole.
type Draft struct {
	// Options opens it.
	Options Options
	final   Options
}

// NewDraft starts what is to become opts.Dir. If that exists, it may be a volume
// of its own, so the draft lies inside it; if not, beside it.
func NewDraft(opts Options) *Draft {
	opts = opts.withDefaults()
	files, home := opts.FS, opts.FS.PathJoin(opts.Dir)
	for missing(files, home) && files.PathDir(home) != home {
		home = files.PathDir(home)
	}
	d := &Draft{opts, opts}
	d.Options.Dir, d.Options.MustExist = files.PathJoin(home, DraftPrefix+rand.Text()), false
	return d
}

// CheckUnused fails unless a directory is missing, or has nothing in it that someone may want.
func CheckUnused(files vfs.FS, dir string) error {
	if missing(files, dir) {
		return nil
	}
	names, err := files.List(dir)
	for _, name := range names {
		if name != "lost+found" && name != lockName && !strings.HasPrefix(name, DraftPrefix) {
			return fmt.Errorf("%s %w", dir, ErrNotUnused)
		}
	}
	return err
}

// Publish moves a closed draft into its place, unless that has come to hold data.
func (d *Draft) Publish() error {
	files, dir := d.final.FS, d.final.FS.PathJoin(d.final.Dir)
	if missing(files, dir) {
		if err := makeDir(files, files.PathDir(dir)); err != nil {
			return err
		}
		if err := files.Rename(d.Options.Dir, dir); err != nil {
			return err
		}
		return syncPath(files, dir)
	}
	lock, err := lockDir(files, dir)
	if err != nil {
		return err
	}
	from, to := layoutOf(d.Options), layoutOf(d.final)
	if !to.isEmpty() {
		err = fmt.Errorf("%s %w", dir, ErrNotUnused)
	}
	// A store without its log refuses to start, so a crash between the two shows nothing partial.
	for _, move := range [][2]string{{from.store.Dir, to.store.Dir}, {from.log.Dir, to.log.Dir}, {from.stampPath(), to.stampPath()}} {
		if err == nil {
			if err = files.Rename(move[0], move[1]); err == nil {
				err = wal.SyncDir(files, dir)
			}
		}
	}
	return errors.Join(err, lock.Close())
}

// Discard removes what is left of the draft.
func (d *Draft) Discard() error { return d.Options.FS.RemoveAll(d.Options.Dir) }
