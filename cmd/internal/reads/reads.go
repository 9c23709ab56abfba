// Package reads follows the opening of a data directory by the bytes that are read.
package reads

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Total is about how many bytes opening reads, if it goes through the checkpoint's tables so many times.
func Total(dir string, passes int64) (total int64) {
	files := os.DirFS(dir)
	paths, _ := fs.Glob(files, "*/*") // The total is only for show.
	for _, path := range paths {
		if info, err := fs.Stat(files, path); err == nil && filepath.Ext(path) == ".sst" {
			total += passes * info.Size()
		} else if err == nil {
			total += info.Size()
		}
	}
	return total
}

// Watch returns a filesystem that tells note of each read, on any goroutine.
func Watch(note func(bytes int)) vfs.FS { return watchedFS{vfs.Default, note} }

type watchedFS struct {
	vfs.FS
	note func(int)
}

func (w watchedFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := w.FS.Open(name, opts...)
	if err != nil {
		return nil, err
	}
	return watchedFile{file, w.note}, nil
}

type watchedFile struct {
	vfs.File
	note func(int)
}

func (w watchedFile) Read(p []byte) (int, error) {
	n, err := w.File.Read(p)
	w.note(n)
	return n, err
}

func (w watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.File.ReadAt(p, offset)
	w.note(n)
	return n, err
}
