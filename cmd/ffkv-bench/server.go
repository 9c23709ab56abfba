package main

import (
	"bytes"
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

// product is a server that can be measured.
type product struct {
	name, path string
	args       func(port, dir string, strict bool) []string
}

func ffkvProduct(path string) product {
	return product{"ffkv", path, func(port, dir string, strict bool) []string {
		durability := "everysec"
		if strict {
			durability = "strict"
		}
		return []string{"--bind", net.JoinHostPort(host, port), "--data-dir", dir, "--durability", durability, "--max-filter-bytes", "128GiB"}
	}}
}

// peerProduct has the same durability as ffkv, and is spared snapshots and
// rewrites of its log.
func peerProduct(path, module string, threads int) product {
	return product{"peer", path, func(port, dir string, strict bool) []string {
		fsync := "everysec"
		if strict {
			fsync = "always"
		}
		return []string{
			"--bind", host, "--port", port, "--dir", dir, "--loadmodule", module, "--io-threads", strconv.Itoa(threads),
			"--appendonly", "yes", "--appendfsync", fsync, "--save", "", "--auto-aof-rewrite-percentage", "0",
		}
	}}
}

// server is a running product with a data directory of its own.
type server struct {
	address, dir string
	process      *exec.Cmd
	log          bytes.Buffer
}

func (p product) start(ctx context.Context, parent string, strict bool) (*server, error) {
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
	s.process = exec.CommandContext(ctx, p.path, p.args(port, s.dir, strict)...)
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
	reply, err := resp.NewClient(conn).Do(command...)
	if problem, found := reply.FirstError(); found {
		return errors.New(problem)
	}
	return err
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
