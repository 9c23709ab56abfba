package store

import (
	"errors"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// manifestReserve is the disk space that the manifest has ahead of its writes, a failure of which is fatal.
const manifestReserve = 256 << 10

// carefulFS makes up for what Pebble assumes of a disk.
type carefulFS struct {
	vfs.FS
	logger pebbleLogger

	// The tables of keptDir are not removed for now, but listed in kept.
	keeping sync.Mutex
	keptDir string
	kept    []string
}

// keepTables is for as long as a second database, which Pebble knows nothing of, reads a directory.
func (c *carefulFS) keepTables(dir string) {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	c.keptDir = c.PathJoin(dir)
}

func (c *carefulFS) keeps(path string) bool {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	keeps := strings.HasSuffix(path, ".sst") && c.PathDir(path) == c.keptDir
	if keeps {
		c.kept = append(c.kept, path)
	}
	return keeps
}

func (c *carefulFS) letTablesGo() {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	for _, path := range c.kept {
		_ = c.FS.Remove(path) // The next start removes what is left.
	}
	c.keptDir, c.kept = "", nil
}

// order syncs the directory before a marker changes. Pebble makes a manifest, makes its
// marker, removes the old marker and only then syncs, which a power loss may reorder.
func (c *carefulFS) order(path string) error {
	if !strings.HasPrefix(c.PathBase(path), markerPrefix) {
		return nil
	}
	dir, err := c.OpenDir(c.PathDir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (c *carefulFS) Remove(path string) error {
	if c.keeps(path) {
		return nil
	}
	if err := c.order(path); err != nil {
		return err
	}
	return c.FS.Remove(path)
}

// Open gives no options. They are ours, and damage to their file must not stop a start.
func (c *carefulFS) Open(path string, opts ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasPrefix(c.PathBase(path), "OPTIONS-") {
		return vfs.NewMemFile(nil), nil
	}
	return c.FS.Open(path, opts...)
}

func (c *carefulFS) OpenDir(path string) (vfs.File, error) {
	dir, err := c.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	return directory{dir, c.logger}, nil
}

// directory fails with a message where Pebble would panic, or sync again.
type directory struct {
	vfs.File
	logger pebbleLogger
}

func (d directory) Sync() error {
	if err := d.File.Sync(); err != nil {
		d.logger.Fatalf("%v", err)
	}
	return nil
}

func (c *carefulFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := c.order(path); err != nil {
		return nil, err
	}
	file, err := c.FS.Create(path, category)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(c.PathBase(path), manifestPrefix):
		return &manifestFile{File: file}, nil
	case strings.HasSuffix(path, ".sst"):
		return newTableFile(file), nil
	}
	return file, nil
}

type manifestFile struct {
	vfs.File
	size int64
}

func (m *manifestFile) Write(data []byte) (int, error) {
	m.size += int64(len(data))
	_ = m.Preallocate(0, m.size+manifestReserve) // The last call may have left enough.
	return m.File.Write(data)
}
