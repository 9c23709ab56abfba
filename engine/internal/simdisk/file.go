package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// file is an open file or directory.
type file struct {
	disk   *Disk
	node   *node
	path   string
	offset int64
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do(Read, f.path, func() error {
		if n = copy(p, f.node.data[min(offset, int64(len(f.node.data))):]); n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	store := func(data []byte) error {
		err := f.disk.claim(f.node, offset+int64(len(data)))
		if err == nil {
			n = f.node.write(offset, data)
		}
		return err
	}
	err = f.disk.doOrFail(Write, f.path, func() error { return store(p) }, func(err error) {
		if errors.Is(err, io.ErrShortWrite) {
			_ = store(p[:len(p)/2]) // It fails either way.
		}
	})
	return n, err
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) Preallocate(offset, length int64) error {
	return f.disk.do(Allocate, f.path, func() error { return f.disk.claim(f.node, offset+length) })
}

func (f *file) Sync() error {
	return f.disk.doOrFail(Sync, f.path, f.node.sync, func(error) { f.node.writes = nil })
}

func (f *file) Stat() (info vfs.FileInfo, err error) {
	err = f.disk.do(Read, f.path, func() error {
		info = f.node.info(f.path)
		return nil
	})
	return info, err
}

func (f *file) Close() error              { return f.disk.do(Read, f.path, func() error { return nil }) }
func (f *file) SyncData() error           { return f.Sync() }
func (*file) SyncTo(int64) (bool, error)  { return false, nil }
func (*file) Prefetch(int64, int64) error { return nil }
func (*file) Fd() uintptr                 { return vfs.InvalidFd }

type fileInfo struct {
	name  string
	size  int64
	isDir bool
}

func (n *node) info(name string) fileInfo {
	return fileInfo{path.Base(name), int64(len(n.data)), n.entries != nil}
}

func (i fileInfo) Name() string         { return i.name }
func (i fileInfo) Size() int64          { return i.size }
func (i fileInfo) IsDir() bool          { return i.isDir }
func (fileInfo) Mode() fs.FileMode      { return 0o700 }
func (fileInfo) ModTime() time.Time     { return time.Time{} }
func (fileInfo) Sys() any               { return nil }
func (fileInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }
