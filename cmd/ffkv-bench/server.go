package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	host      = "127.0.0.1"
	startTime = time.Minute
)

// server is a running product with a directory of its own.
type server struct {
	product            product
	address, port, dir string
	process            *exec.Cmd
	ended              chan struct{}
	log                bytes.Buffer

	tls      *tls.Config // nil unless it is secure
	password string
}

func (s *server) dataDir() string { return filepath.Join(s.dir, "data") }

func (p product) start(ctx context.Context, parent string, d durability, secure bool) (*server, error) {
	probe, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	s := &server{product: p, address: probe.Addr().String(), port: strconv.Itoa(probe.Addr().(*net.TCPAddr).Port)}
	if err := probe.Close(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(parent, "ffkv-bench"); err != nil {
		return nil, err
	}
	var certificate string
	var more []string
	if err = os.Mkdir(s.dataDir(), 0o700); err == nil && secure {
		if certificate, err = s.secure(); err == nil {
			more, err = p.secureArgs(s, certificate)
		}
	}
	if err == nil {
		err = s.launch(exec.CommandContext(ctx, p.path, append(p.args(s, d), more...)...))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

// with runs the product for as long as use takes.
func (p product) with(ctx context.Context, parent string, d durability, use func(*server) error) error {
	s, err := p.start(ctx, parent, d, false)
	if err == nil {
		err = errors.Join(use(s), s.stop())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	return nil
}

// launch returns once the process answers.
func (s *server) launch(process *exec.Cmd) error {
	s.process, process.Stdout, process.Stderr = process, &s.log, &s.log
	if err := process.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.ended = ended
	go func() {
		_ = process.Wait() // This reports the signal that ended it.
		close(ended)
	}()
	for timeout := time.After(startTime); ; {
		err := s.do("PING")
		if err == nil {
			return nil
		}
		select {
		case <-time.After(2 * time.Millisecond):
			continue
		case <-ended:
		case <-timeout:
		}
		s.end(os.Kill)
		return fmt.Errorf("did not start: %w\n%s", err, s.log.Bytes())
	}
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
		<-s.ended
	}
}

func (s *server) do(command ...string) error {
	conn, err := s.dial(replyTime)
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

func (s *server) stop() error {
	s.end(os.Kill)
	return os.RemoveAll(s.dir)
}
