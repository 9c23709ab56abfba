package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	// graceTime is how long a server has to finish and tidy up after a signal.
	graceTime = 3 * time.Second
	// pipelineDepth is how many large requests keep a server busy.
	pipelineDepth = 8
)

var errNoReply = errors.New("no reply, so the last commands may or may not have run")

// connection is to a server, which may be in this process.
type connection struct {
	*resp.Client
	ctx   context.Context
	close func()
}

func newConnection(ctx context.Context, conn net.Conn, afterClose func()) *connection {
	context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(graceTime)) }) // It may be closed.
	return &connection{resp.NewClient(conn), ctx, func() {
		_ = conn.Close() // Every reply that matters has been read.
		afterClose()
	}}
}

// checked turns an error reply, at any depth, into an error.
func (c *connection) checked(reply resp.Value, err error) (resp.Value, error) {
	if err != nil {
		return reply, errors.Join(interrupted(c.ctx), fmt.Errorf("%w: %w", errNoReply, err))
	}
	return reply, reply.Err()
}

func (c *connection) call(command ...string) (resp.Value, error) { return c.checked(c.Do(command...)) }

func (c *connection) receive() (resp.Value, error) { return c.checked(c.Receive()) }

func (c *connection) flush() error {
	_, err := c.checked(resp.Value{}, c.Flush())
	return err
}

// transact returns the replies of commands that run as one.
func (c *connection) transact(commands ...[]string) ([]resp.Value, error) {
	reply, err := c.call("MULTI")
	for _, command := range append(commands, []string{"EXEC"}) {
		if err == nil {
			reply, err = c.call(command...)
		}
	}
	return reply.Elements, err
}

// pipeline sends requests ahead of their replies. It keeps the first error.
type pipeline struct {
	*connection
	// take reads the oldest reply.
	take     func() error
	inFlight int
	err      error
}

// send sends the one command in Requests, unless the pipeline has failed or been interrupted.
func (p *pipeline) send() error {
	if p.err = cmp.Or(p.err, interrupted(p.ctx)); p.err != nil {
		p.Requests.Buf = p.Requests.Buf[:0]
		return p.err
	}
	if p.err = p.flush(); p.err == nil {
		p.inFlight++
	}
	return p.await(pipelineDepth - 1)
}

// drain takes every reply, also after an error, so that the connection can go on.
func (p *pipeline) drain() error { return p.await(0) }

func (p *pipeline) await(inFlight int) error {
	for ; p.inFlight > inFlight && !errors.Is(p.err, errNoReply); p.inFlight-- {
		if err := p.take(); p.err == nil || errors.Is(err, errNoReply) {
			p.err = err
		}
	}
	return p.err
}
