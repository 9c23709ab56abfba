package store

import (
	"bufio"
	"cmp"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var tableBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// tableFile collects blocks, for each of which Pebble would make a system call.
type tableFile struct {
	vfs.File
	buffer *bufio.Writer // nil once it is closed
}

func newTableFile(file vfs.File) *tableFile {
	f := &tableFile{file, tableBuffers.Get().(*bufio.Writer)}
	f.buffer.Reset(file)
	return f
}

func (f *tableFile) Write(data []byte) (int, error) { return f.buffer.Write(data) }

func (f *tableFile) Sync() error     { return cmp.Or(f.buffer.Flush(), f.File.Sync()) }
func (f *tableFile) SyncData() error { return cmp.Or(f.buffer.Flush(), f.File.SyncData()) }

func (f *tableFile) SyncTo(length int64) (fullSync bool, err error) {
	if err := f.buffer.Flush(); err != nil {
		return false, err
	}
	return f.File.SyncTo(length)
}

func (f *tableFile) Close() (err error) {
	if f.buffer != nil {
		err = f.buffer.Flush()
		f.buffer.Reset(nil)
		tableBuffers.Put(f.buffer)
		f.buffer = nil
	}
	return errors.Join(err, f.File.Close())
}
