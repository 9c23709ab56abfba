package integration

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// smallDiskVariable names an empty filesystem of some tens of MiB, to use instead of a tmpfs.
const smallDiskVariable = "FFKV_SMALL_DISK"

// smallDisk mounts a tmpfs, which needs no privilege in a namespace, and reaches it through the process that holds it.
func smallDisk(t *testing.T) string {
	if root := os.Getenv(smallDiskVariable); root != "" {
		dir, err := os.MkdirTemp(root, "")
		noError(t, err)
		t.Cleanup(func() { noError(t, os.RemoveAll(dir)) })
		return dir
	}
	dir := t.TempDir()
	holder := exec.CommandContext(t.Context(), "sh", "-c", `mount -t tmpfs -o size=48m tmpfs "$0" && echo && exec cat`, dir)
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	_, inErr := holder.StdinPipe()
	mounted, outErr := holder.StdoutPipe()
	noError(t, errors.Join(inErr, outErr))
	err := holder.Start()
	if err == nil {
		t.Cleanup(func() { _ = holder.Wait() }) // It is killed.
		_, err = mounted.Read(make([]byte, 1))
	}
	if err != nil {
		t.Skipf("cannot mount a tmpfs in a user namespace (%v); set %s", err, smallDiskVariable)
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

// hog takes all free space, and whatever is freed, until it is told to give it back.
func hog(t *testing.T, dir string) (release func()) {
	file, err := os.Create(filepath.Join(dir, "hog"))
	noError(t, err)
	take := func() {
		for size := 1 << 20; size > 0; size /= 16 {
			for err := error(nil); err == nil; {
				_, err = file.Write(make([]byte, size))
			}
		}
	}
	take()
	var released atomic.Bool
	var hogging sync.WaitGroup
	hogging.Go(func() {
		for ; !released.Load(); time.Sleep(time.Millisecond) {
			take()
		}
	})
	release = sync.OnceFunc(func() {
		released.Store(true)
		hogging.Wait()
		noError(t, errors.Join(file.Close(), os.Remove(file.Name())))
	})
	t.Cleanup(release)
	return release
}

func isNoSpace(err error) bool { return err != nil && strings.HasPrefix(err.Error(), "NOSPACE ") }

func TestDiskFillsUnderARunningDaemon(t *testing.T) {
	for _, durability := range []string{"strict", "everysec"} {
		t.Run(durability, func(t *testing.T) {
			disk := smallDisk(t)
			args := []string{"--data-dir", disk + "/data", "--durability", durability}
			d := start(t, args...)
			c := d.client(3)
			noError(t, send(t, c, []string{"BF.RESERVE", "seen", "0.0001", "2000000"}, []string{"MSET", "a", "1", "b", "2"}))
			var rounds atomic.Int64
			add := func() error {
				return send(t, c, append([]string{"BF.MADD", "seen"}, words("item", int(rounds.Load()), 500)...))
			}
			requireAll := func() {
				t.Helper()
				for round := range int(rounds.Load()) {
					found, err := c.Do(t.Context(), arguments(append([]string{"BF.MEXISTS", "seen"}, words("item", round, 500)...))...).BoolSlice()
					if noError(t, err); strings.Contains(fmt.Sprint(found), "false") {
						t.Fatalf("round %d of %d has lost an item", round, rounds.Load())
					}
				}
			}
			refused := make(chan error)
			go func() {
				err := add()
				for ; err == nil; err = add() {
					rounds.Add(1)
				}
				refused <- err
			}()
			eventually(t, "adds were under way", func() bool { return rounds.Load() > 100 })
			release := hog(t, disk)
			if err := <-refused; !isNoSpace(err) {
				t.Fatalf("got %v\n%s", err, d.logged())
			}
			requireAll()
			noError(t, c.Del(t.Context(), "a").Err())
			succeed(t, d.flags(), "backup", t.TempDir()+"/backup")

			for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM} {
				d.stop(signal)
				d = start(t, args...)
				c = d.client(3)
				requireAll()
				if err := add(); !isNoSpace(err) || fmt.Sprint(c.MGet(t.Context(), "a", "b").Val()) != "[<nil> 2]" {
					t.Fatalf("after a restart, an add gave %v, or a string is wrong", err)
				}
			}
			release()
			eventually(t, "writes resumed", func() bool { return add() == nil })
			rounds.Add(1)
			noError(t, c.Save(t.Context()).Err())
			d.stop(os.Kill)
			c = start(t, args...).client(3)
			requireAll()
		})
	}
}

func TestDaemonFillsTheDiskItselfAndDeletesMakeRoom(t *testing.T) {
	d := start(t, "--data-dir", smallDisk(t)+"/data")
	c, value, keys := d.client(3), make([]byte, 100_000), 0
	set := func() error {
		_, _ = rand.Read(value) // It never fails.
		return c.Set(t.Context(), fmt.Sprint("k", keys), value, 0).Err()
	}
	for refusals := 0; refusals < 3; {
		if err := set(); err == nil {
			keys++
		} else if refusals++; !isNoSpace(err) {
			t.Fatalf("got %v\n%s", err, d.logged())
		} else {
			_ = c.Save(t.Context()).Err() // It may find no space.
		}
	}
	t.Logf("%d MB fitted", keys/10)
	noError(t, send(t, c, forEach(words("k", 0, keys/4), "DEL")...))
	eventually(t, "writes resumed", func() bool { return set() == nil })
}
