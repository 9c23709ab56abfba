package main

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
	"github.com/ffkv/ffkv/protocol/resp"
)

const dialTimeout = 10 * time.Second

// target is where a command runs: in dir if that is set, or else on a server.
type target struct {
	host, port, dir string
	local           *config.Config
}

func (t *target) do(command []string, resp3 bool) (resp.Value, error) {
	if t.dir != "" {
		return t.doInDirectory(command, resp3)
	}
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(t.host, t.port), dialTimeout)
	if err != nil {
		return resp.Value{}, fmt.Errorf("cannot connect: %w", err)
	}
	return converse(conn, command, resp3)
}

// doInDirectory is a server in this process, for one connection.
func (t *target) doInDirectory(command []string, resp3 bool) (resp.Value, error) {
	help, known := protocol.Describe(command[0])
	if help.NeedsServer {
		return resp.Value{}, fmt.Errorf("%s is one step of several, so it needs a server: start ffkv --data-dir %q and use -p", help.Name, t.dir)
	}
	opts := t.local.Engine
	opts.Logger = hclog.New(&hclog.LoggerOptions{Name: "ffkv-cli", Level: hclog.Warn})
	if known { // An unknown command gets its error without touching the disk.
		// A mistyped directory must not answer "absent" for everything.
		opts.Dir, opts.MustExist = t.dir, !help.Writes
	}
	db, err := engine.Open(opts)
	if errors.Is(err, engine.ErrLocked) {
		return resp.Value{}, fmt.Errorf("%w; if that is a server, reach it with -p", err)
	}
	if err != nil {
		return resp.Value{}, err
	}
	server := protocol.NewServer(db, opts.Logger)
	near, far := net.Pipe()
	go server.ServeConn(far)
	reply, err := converse(near, command, resp3)
	server.Shutdown()
	if closeErr := db.Close(); closeErr != nil && err == nil {
		// The reply stands: the command is in the log, and must not be repeated.
		opts.Logger.Warn("could not close the directory cleanly", "error", closeErr)
	}
	return reply, err
}

func converse(conn net.Conn, command []string, resp3 bool) (reply resp.Value, err error) {
	defer conn.Close()
	client := resp.NewClient(conn)
	if resp3 {
		reply, err = client.Do("HELLO", "3")
	}
	if err == nil && reply.Type != resp.Error {
		reply, err = client.Do(command...)
	}
	if err != nil {
		return reply, fmt.Errorf("no reply, so the command may or may not have run: %w", err)
	}
	return reply, nil
}
