package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	// An item is 24 bytes, of which the client rewrites the last 8.
	itemTemplate = "ffkv-bench:item:00000000"
	// absentBit marks the numbers of items that are never added.
	absentBit = 1 << 63
	replyTime = time.Minute
)

// client sends one request after another on a connection. It patches a request
// that it encoded once, so that it costs far less than the server it measures.
type client struct {
	w       workload
	conn    net.Conn
	request []byte
	numbers []int // where each item's number goes
	replies []byte
	checker checker
}

func (w workload) dial(address string) (*client, error) {
	var request resp.Writer
	c := &client{w: w, checker: w.dataType.newChecker(w)}
	for range w.shape.pipeline {
		request.Command(w.dataType.command(w)...)
	}
	for at := 0; len(c.numbers) < w.shape.items(); {
		at += bytes.Index(request.Buf[at:], []byte(itemTemplate)) + len(itemTemplate)
		c.numbers = append(c.numbers, at-8)
	}
	c.request, c.replies = request.Buf, make([]byte, max(c.checker.size(0), c.checker.size(1)))
	var err error
	c.conn, err = net.Dial("tcp", address)
	return c, err
}

// exchange sends the items numbered from first on, and checks the answers.
func (c *client) exchange(first int) error {
	var absent uint64
	if c.w.lookup {
		absent = absentBit
	}
	for i, at := range c.numbers {
		number := uint64(first + i)
		binary.LittleEndian.PutUint64(c.request[at:], number|absent*(number%2))
	}
	if _, err := c.conn.Write(c.request); err != nil {
		return err
	}
	replies := c.replies[:c.checker.size(first)]
	if n, err := io.ReadFull(c.conn, replies); err != nil {
		return fmt.Errorf("after %.80q: %w", replies[:n], err)
	}
	return c.checker.check(first, replies)
}

// drive sends about so many items over the workload's connections, checks the
// answers, and returns how many there were and how long they took.
func (w workload) drive(address string, items int) (int, time.Duration, error) {
	clients, checkers := make([]*client, w.shape.connections), make([]checker, w.shape.connections)
	for i := range clients {
		c, err := w.dial(address)
		if err != nil {
			return 0, 0, err
		}
		defer c.conn.Close()
		if err := c.conn.SetDeadline(time.Now().Add(replyTime + time.Duration(items)*time.Microsecond)); err != nil {
			return 0, 0, err
		}
		clients[i], checkers[i] = c, c.checker
	}
	exchanges := make([]func(int) error, len(clients))
	for i, c := range clients {
		exchanges[i] = c.exchange
	}
	sent, took, err := share(items, w.shape.items(), exchanges)
	return sent, took, cmp.Or(err, w.dataType.judge(w, checkers))
}

// share has each exchange take so many items at a time, from a number on, until too few are left.
func share(items, size int, exchanges []func(first int) error) (sent int, took time.Duration, err error) {
	var taken atomic.Int64
	var running sync.WaitGroup
	errs, started := make([]error, len(exchanges)), time.Now()
	for i, exchange := range exchanges {
		running.Go(func() {
			for errs[i] == nil {
				end := int(taken.Add(int64(size)))
				if end > items {
					return
				}
				errs[i] = exchange(end - size)
			}
		})
	}
	running.Wait()
	return items - items%size, time.Since(started), errors.Join(errs...)
}
