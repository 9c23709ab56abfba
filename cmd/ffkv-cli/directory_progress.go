package main

import (
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/engine"
)

// watchedOptions are for reading a stopped directory, with a bar that follows the reads.
func (t *target) watchedOptions() (engine.Options, *progress) {
	var total int64
	paths, _ := filepath.Glob(filepath.Join(t.dir, "*", "*")) // The total is only for show.
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && filepath.Ext(path) == ".sst" {
			total += 2 * info.Size() // Tables are checked, and then loaded.
		} else if err == nil {
			total += info.Size()
		}
	}
	opts, bar := t.engineOptions(), newProgress("opening", total)
	opts.FS = watchedFS{vfs.Default, bar}
	return opts, bar
}

type watchedFS struct {
	vfs.FS
	bar *progress
}

func (w watchedFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := w.FS.Open(name, opts...)
	if err != nil {
		return nil, err
	}
	return watchedFile{file, w.bar}, nil
}

type watchedFile struct {
	vfs.File
	bar *progress
}

func (w watchedFile) Read(p []byte) (int, error) {
	n, err := w.File.Read(p)
	w.bar.add(n)
	return n, err
}

func (w watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.File.ReadAt(p, offset)
	w.bar.add(n)
	return n, err
}
