// Package simdisk is an in-memory disk for tests, as harsh as the failure model
// in docs/recovery.md allows. Pebble's crashable MemFS is milder: it never tears
// a block, reorders writes to one, keeps an unsynced removal, forgets what a failed
// sync held, or runs out of space.
package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Kind is a type of file operation.
type Kind string

// The operations. Those from Create on can change what a crash leaves.
const (
	Read     Kind = "read" // also stat, list, open and close
	Create   Kind = "create"
	Allocate Kind = "allocate"
	Write    Kind = "write"
	Sync     Kind = "sync"
	Rename   Kind = "rename" // also link
	Remove   Kind = "remove"
)

// Op is one file operation.
type Op struct {
	Kind Kind
	Path string
}

// Disk is a [vfs.FS] whose paths start at its root.
type Disk struct {
	// Before, if set, is called ahead of each operation, on its goroutine. An error
	// fails it. A write that fails with [io.ErrShortWrite] has written half, and a
	// sync that fails leaves its bytes to be read, but never to be synced.
	Before func(Op) error

	// mu guards everything below, with all nodes and open files.
	mu       sync.Mutex
	root     *node
	locks    map[string]bool
	capacity int64
	squeezed bool
}

// Roomy is the capacity of a new disk.
const Roomy = 1 << 40

// New returns an empty disk with plenty of space.
func New() *Disk { return &Disk{root: newDir(), locks: map[string]bool{}, capacity: Roomy} }

func (d *Disk) do(kind Kind, name string, work func() error) error {
	return d.doOrFail(kind, name, work, func(error) {})
}

func (d *Disk) doOrFail(kind Kind, name string, work func() error, fail func(error)) (err error) {
	if d.Before != nil {
		err = d.Before(Op{kind, name})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		fail(err)
	} else if err = work(); err == nil || err == io.EOF { //nolint:errorlint // Readers compare it so.
		return err
	}
	return &fs.PathError{Op: string(kind), Path: name, Err: err}
}

func split(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(c rune) bool { return c == '/' })
}

func (d *Disk) find(name string) (*node, error) {
	n := d.root
	for _, part := range split(name) {
		if n = n.entries[part]; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

// link names a node or, if that is nil, removes the name.
func (d *Disk) link(name string, n *node) error {
	dir, err := d.find(path.Dir(name))
	if err == nil {
		dir.edit(edit{path.Base(name): n})
	}
	return err
}

func (d *Disk) open(kind Kind, name string, truncate bool) (vfs.File, error) {
	f := &file{disk: d, path: name}
	err := d.do(kind, name, func() (err error) {
		if f.node, err = d.find(name); kind == Create && (err != nil || truncate) {
			f.node = new(node)
			return d.link(name, f.node)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Create implements [vfs.FS].
func (d *Disk) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(Create, name, true)
}

// OpenReadWrite implements [vfs.FS].
func (d *Disk) OpenReadWrite(name string, _ vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	return d.open(Create, name, false)
}

// Open implements [vfs.FS].
func (d *Disk) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	return d.open(Read, name, false)
}

// OpenDir implements [vfs.FS].
func (d *Disk) OpenDir(name string) (vfs.File, error) { return d.Open(name) }

// Link implements [vfs.FS].
func (d *Disk) Link(from, to string) error {
	return d.do(Rename, to, func() error {
		n, err := d.find(from)
		if err != nil {
			return err
		}
		return d.link(to, n)
	})
}

// Rename implements [vfs.FS].
func (d *Disk) Rename(from, to string) error {
	return d.do(Rename, to, func() error {
		n, err := d.find(from)
		if err != nil {
			return err
		}
		if path.Dir(from) != path.Dir(to) {
			return errors.Join(d.link(to, n), d.link(from, nil))
		}
		dir, _ := d.find(path.Dir(from)) // It holds n.
		dir.edit(edit{path.Base(from): nil, path.Base(to): n})
		return nil
	})
}

// Remove implements [vfs.FS].
func (d *Disk) Remove(name string) error {
	return d.do(Remove, name, func() error {
		if _, err := d.find(name); err != nil {
			return err
		}
		return d.link(name, nil)
	})
}

// RemoveAll implements [vfs.FS].
func (d *Disk) RemoveAll(name string) error {
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// MkdirAll implements [vfs.FS].
func (d *Disk) MkdirAll(name string, _ fs.FileMode) error {
	return d.do(Create, name, func() error {
		dir := d.root
		for _, part := range split(name) {
			if dir.entries[part] == nil {
				dir.edit(edit{part: newDir()})
			}
			dir = dir.entries[part]
		}
		return nil
	})
}

type unlocker func() error

func (unlock unlocker) Close() error { return unlock() }

// Lock implements [vfs.FS].
func (d *Disk) Lock(name string) (io.Closer, error) {
	if _, err := d.open(Create, name, false); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.locks[name] {
		return nil, syscall.EAGAIN
	}
	d.locks[name] = true
	return unlocker(func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.locks, name)
		return nil
	}), nil
}

// List implements [vfs.FS].
func (d *Disk) List(name string) (names []string, err error) {
	err = d.do(Read, name, func() error {
		dir, err := d.find(name)
		if err == nil {
			names = slices.Sorted(maps.Keys(dir.entries))
		}
		return err
	})
	return names, err
}

// Stat implements [vfs.FS].
func (d *Disk) Stat(name string) (info vfs.FileInfo, err error) {
	err = d.do(Read, name, func() error {
		n, err := d.find(name)
		if err == nil {
			info = n.info(name)
		}
		return err
	})
	return info, err
}

// ReuseForWrite implements [vfs.FS].
func (*Disk) ReuseForWrite(string, string, vfs.DiskWriteCategory) (vfs.File, error) {
	return nil, errors.ErrUnsupported
}

// PathBase implements [vfs.FS].
func (*Disk) PathBase(name string) string { return path.Base(name) }

// PathJoin implements [vfs.FS].
func (*Disk) PathJoin(parts ...string) string { return path.Join(parts...) }

// PathDir implements [vfs.FS].
func (*Disk) PathDir(name string) string { return path.Dir(name) }

// Unwrap implements [vfs.FS].
func (*Disk) Unwrap() vfs.FS { return nil }
