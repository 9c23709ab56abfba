package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	host      = "127.0.0.1"
	startTime = 10 * time.Second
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

func ffkvProduct(path string) product {
	return product{"ffkv", path, func(port, dir string, d durability) []string {
		args := []string{"--bind", net.JoinHostPort(host, port), "--max-filter-bytes", "128GiB"}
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
	s.process = exec.CommandContext(ctx, p.path, p.args(port, s.dir, d)...)
	s.process.Stdout, s.process.Stderr = &s.log, &s.log
	if err := s.process.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	for deadline := time.Now().Add(startTime); ; time.Sleep(10 * time.Millisecond) {
		if err = s.do("PING"); err == nil {
			return s, nil
		}
		if time.Now().After(deadline) {
			err = errors.Join(err, s.stop())
			return nil, fmt.Errorf("did not start: %w\n%s", err, s.log.Bytes())
		}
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

func (s *server) stop() error {
	_ = s.process.Process.Kill() // It may have ended already.
	_ = s.process.Wait()         // This reports the kill.
	return os.RemoveAll(s.dir)
}
