package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/snapshot/ffkf"
	"github.com/ffkv/ffkv/wal"
)

// output is a file that appears whole or not at all, or standard output for "-".
type output struct{ force bool }

func (out *output) declare(flags *pflag.FlagSet) {
	flags.BoolVar(&out.force, "force", false, "replace FILE if it exists")
}

// writeDump writes the pages that start gets from the target, and returns the file's size.
func (out *output) writeDump(ctx context.Context, o *options, path string, start func(*connection) (*exported, error)) (uint64, error) {
	return out.write(ctx, o, path, func(file io.Writer) error {
		return o.reading(ctx, func(c *connection) error {
			x, err := start(c)
			if err != nil {
				return err
			}
			defer x.bar.end()
			return ffkf.WriteFile(file, x.next)
		})
	})
}

// write returns how many bytes fill wrote.
func (out *output) write(ctx context.Context, o *options, path string, fill func(io.Writer) error) (written uint64, err error) {
	counter := &countingWriter{w: standardOutput{ctx}}
	if path != "-" {
		err = out.writeFile(ctx, path, func(file io.Writer) error {
			counter.w = file
			return fill(counter)
		})
		return counter.n, err
	}
	if isTerminal(os.Stdout) {
		return 0, errors.New("standard output is a terminal: name a file, or redirect it")
	}
	o.stdout.Reset(os.Stderr) // The report must stay out of the data.
	err = fill(counter)
	return counter.n, err
}

func (out *output) check(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist) && path != "":
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; to write to a device or a pipe, give - and redirect", path)
	case !out.force:
		return fmt.Errorf("%s exists: give --force to replace it", path)
	}
	return nil
}

func (out *output) writeFile(ctx context.Context, path string, fill func(io.Writer) error) error {
	if err := out.check(path); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	draft, err := os.CreateTemp(dir, engine.DraftPrefix) // Only its owner can read it.
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name()) //nolint:errcheck // It may have been renamed.
	if err = fill(draft); err == nil {
		err = draft.Sync()
	}
	if err = cmp.Or(err, draft.Close(), interrupted(ctx)); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	// A link never replaces a file, but some filesystems have none.
	if os.Link(draft.Name(), path) != nil {
		if err = out.check(path); err == nil {
			err = os.Rename(draft.Name(), path)
		}
	}
	return cmp.Or(err, wal.SyncDir(vfs.Default, dir))
}

// standardOutput may be a pipe that has stalled.
type standardOutput struct{ ctx context.Context }

func (out standardOutput) Write(p []byte) (int, error) {
	return unlessInterrupted(out.ctx, func() (int, error) { return os.Stdout.Write(p) })
}

type countingWriter struct {
	w io.Writer
	n uint64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += uint64(n)
	return n, err
}
