package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/cmd/internal/version"
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	dialTimeout = 10 * time.Second
	startUpTime = time.Second
)

// target is where a command runs: in dir if that is set, or else on a server.
type target struct {
	host, port, dir string
	db              uint
	resp3           bool
	local           *config.Config
}

func (t *target) do(command []string) (resp.Value, error) {
	if t.dir != "" {
		return t.doInDirectory(command)
	}
	conn, err := dial(net.JoinHostPort(t.host, t.port))
	if err != nil {
		return resp.Value{}, fmt.Errorf("cannot connect: %w", err)
	}
	return t.converse(conn, command)
}

// dial gives a server that a script has just started a moment to listen.
func dial(address string) (net.Conn, error) {
	for deadline := time.Now().Add(startUpTime); ; time.Sleep(startUpTime / 100) {
		conn, err := net.DialTimeout("tcp", address, dialTimeout)
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			return conn, err
		}
	}
}

func (t *target) doInDirectory(command []string) (resp.Value, error) {
	help := protocol.Describe(command)
	if help.NeedsServer {
		return resp.Value{}, fmt.Errorf("%s needs a server that outlives the command: start ffkv --data-dir %q and use -p", help.Name, t.dir)
	}
	opts := t.local.Engine
	opts.Logger = hclog.New(&hclog.LoggerOptions{Name: "ffkv-cli", Level: hclog.Warn})
	opts.OnFatal = func(err error) {
		opts.Logger.Error("the command may or may not have run", "error", err)
		os.Exit(exitFailure)
	}
	inMemory := opts
	opts.Dir, opts.MustExist = t.dir, true
	reply, _, err := t.doInProcess(opts, command)
	if errors.Is(err, engine.ErrLocked) {
		return reply, fmt.Errorf("%w; if that is a server, reach it with -p", err)
	}
	if !errors.Is(err, engine.ErrNoData) || !help.Writes {
		return reply, err
	}
	// An empty directory at a mistyped path would answer "absent" from then on,
	// so one is made only for a command that stores a key.
	switch rehearsal, keys, rehearsalErr := t.doInProcess(inMemory, command); {
	case rehearsalErr != nil || rehearsal.Type == resp.Error:
		return rehearsal, rehearsalErr
	case keys > 0:
		opts.MustExist = false
		reply, _, err = t.doInProcess(opts, command)
	}
	return reply, err
}

// doInProcess is a server for one connection. It also says how many keys it ends with.
func (t *target) doInProcess(opts engine.Options, command []string) (reply resp.Value, keys int, err error) {
	db, err := engine.Open(opts)
	if err != nil {
		return reply, 0, err
	}
	server := protocol.NewServer(db, protocol.Options{
		Logger: opts.Logger, Version: version.String(),
		Settings: map[string]string{"max-filter-bytes": strconv.FormatUint(opts.MaxFilterBytes, 10)},
	})
	near, far := net.Pipe()
	go server.ServeConn(far)
	reply, err = t.converse(near, command)
	server.Shutdown()
	keys = db.Len()
	if closeErr := db.Close(); closeErr != nil && err == nil {
		// The reply stands: the command is in the log, and must not be repeated.
		opts.Logger.Warn("could not close the directory cleanly", "error", closeErr)
	}
	return reply, keys, err
}

func (t *target) converse(conn net.Conn, command []string) (reply resp.Value, err error) {
	defer conn.Close()
	client := resp.NewClient(conn)
	if t.resp3 {
		reply, err = client.Do("HELLO", "3")
	}
	if t.db != 0 && err == nil && reply.Type != resp.Error {
		reply, err = client.Do("SELECT", strconv.FormatUint(uint64(t.db), 10))
	}
	if err != nil || reply.Type == resp.Error {
		return reply, err
	}
	switch reply, err = client.Do(command...); {
	case errors.Is(err, io.EOF) && strings.EqualFold(command[0], "SHUTDOWN"):
		return resp.Value{Type: resp.Simple, Text: "OK"}, nil // The end of the connection is its reply.
	case err != nil:
		return reply, fmt.Errorf("no reply, so the command may or may not have run: %w", err)
	}
	return reply, nil
}
