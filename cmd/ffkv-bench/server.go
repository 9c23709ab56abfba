package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	host      = "127.0.0.1"
	startTime = time.Minute
)

// durability is ffkv's name for a mode.
type durability string

const (
	volatile durability = ""
	everysec durability = "everysec"
	strict   durability = "strict"
)

// product is a server that can be measured.
type product struct {
	name, path string
	args       func(port, dir string, d durability) []string
}

func ffkvProduct(path string, more ...string) product {
	return product{"ffkv", path, func(port, dir string, d durability) []string {
		args := append([]string{"--bind", net.JoinHostPort(host, port), "--max-filter-bytes", "128GiB"}, more...)
		if d == volatile {
			return args
		}
		return append(args, "--data-dir", dir, "--durability", string(d))
	}}
}

// server is a running product with a data directory of its own.
type server struct {
	address, dir string
	process      *exec.Cmd
	log          bytes.Buffer
}

func (p product) start(ctx context.Context, parent string, d durability) (*server, error) {
	probe, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	s := &server{address: probe.Addr().String()}
	port := strconv.Itoa(probe.Addr().(*net.TCPAddr).Port)
	if err := probe.Close(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(parent, "ffkv-bench"); err != nil {
		return nil, err
	}
	if err := s.launch(exec.CommandContext(ctx, p.path, p.args(port, s.dir, d)...)); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

// launch returns once the process answers.
func (s *server) launch(process *exec.Cmd) error {
	s.process, process.Stdout, process.Stderr = process, &s.log, &s.log
	err := process.Start()
	for deadline := time.Now().Add(startTime); err == nil; time.Sleep(10 * time.Millisecond) {
		if err := s.do("PING"); err == nil {
			break
		} else if time.Now().After(deadline) {
			s.end(os.Kill)
			return fmt.Errorf("did not start: %w\n%s", err, s.log.Bytes())
		}
	}
	return err
}

// restart returns how long the server took from its new start until it answered.
func (s *server) restart(ctx context.Context, signal os.Signal) (time.Duration, error) {
	s.end(signal)
	started := time.Now()
	err := s.launch(exec.CommandContext(ctx, s.process.Path, s.process.Args[1:]...))
	return time.Since(started), err
}

func (s *server) end(signal os.Signal) {
	if s.process.Process != nil {
		_ = s.process.Process.Signal(signal) // It may have ended already.
		_ = s.process.Wait()                 // This reports the signal.
	}
}

func (s *server) do(command ...string) error {
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = succeeded(resp.NewClient(conn).Do(command...))
	return err
}

// succeeded turns an error reply into an error.
func succeeded(reply resp.Value, err error) (resp.Value, error) {
	return reply, cmp.Or(reply.Err(), err)
}

// cpuSeconds is the user and system time so far of the server and of this
// process. It needs Linux.
func (s *server) cpuSeconds() (seconds [2]float64, err error) {
	for i, pid := range []int{s.process.Process.Pid, os.Getpid()} {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return seconds, err
		}
		stat, err := process.Stat()
		if err != nil {
			return seconds, err
		}
		seconds[i] = stat.CPUTime()
	}
	return seconds, nil
}

// peakMemory is the most that the process has had resident. It needs Linux.
func (s *server) peakMemory() (uint64, error) {
	process, err := procfs.NewProc(s.process.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return status.VmHWM, err
}

// readFiles brings the server's files into the system's cache, which may have dropped them while another server ran.
func (s *server) readFiles() {
	_ = filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, _ error) error { // Files come and go meanwhile.
		if file, err := os.Open(path); err == nil {
			_, _ = io.Copy(io.Discard, file)
			_ = file.Close()
		}
		return nil
	})
}

// awaitIdle is cpuSeconds, once the server has finished its work in the background.
func (s *server) awaitIdle() (seconds [2]float64, err error) {
	const interval, idleShare = 500 * time.Millisecond, 0.05
	for last := -1.0; ; time.Sleep(interval) {
		now, err := s.cpuSeconds()
		if err != nil || now[0]-last < idleShare*interval.Seconds() {
			return now, err
		}
		last = now[0]
	}
}

func (s *server) stop() error {
	s.end(os.Kill)
	return os.RemoveAll(s.dir)
}
