package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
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

// tally counts the answers for items with even and odd numbers.
type tally struct{ yes, no [2]int }

func (t tally) items() int { return t.yes[0] + t.yes[1] + t.no[0] + t.no[1] }

// client sends one request after another on a connection. It patches a request
// that it encoded once, so that it costs far less than the server it measures.
type client struct {
	w       workload
	conn    net.Conn
	request []byte
	numbers []int // where each item's number goes
	header  []byte
	reply   []byte
	tally
}

func (w workload) dial(address string) (*client, error) {
	var request, header resp.Writer
	c := &client{w: w}
	for range w.shape.pipeline {
		request.Command(slices.Concat(w.command(), slices.Repeat([]string{itemTemplate}, w.shape.perCommand))...)
	}
	for at := 0; len(c.numbers) < w.shape.pipeline*w.shape.perCommand; {
		at += bytes.Index(request.Buf[at:], []byte(itemTemplate)) + len(itemTemplate)
		c.numbers = append(c.numbers, at-8)
	}
	if w.shape.perCommand > 1 {
		header.Array(w.shape.perCommand)
	}
	c.request, c.header, c.reply = request.Buf, header.Buf, make([]byte, len(header.Buf)+4*len(c.numbers))
	var err error
	c.conn, err = net.Dial("tcp", address)
	return c, err
}

// exchange sends the items numbered from first on, and tallies the answers.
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
	for n := 0; n < len(c.reply); {
		read, err := c.conn.Read(c.reply[n:])
		if n += read; err != nil {
			return fmt.Errorf("after %.80q: %w", c.reply[:n], err)
		}
	}
	answers, ok := bytes.CutPrefix(c.reply, c.header)
	no := binary.LittleEndian.Uint32(resp.Digits[0][:])
	var wrong uint32
	var yes [2]int
	for i := range c.numbers {
		// The two answers differ in one bit.
		difference := binary.LittleEndian.Uint32(answers[4*i:]) ^ no
		wrong |= difference &^ (1 << 8)
		yes[(first+i)&1] += int(difference >> 8)
	}
	if !ok || wrong != 0 {
		return fmt.Errorf("unexpected reply %.200q", c.reply)
	}
	for parity, n := range yes {
		sent := (len(c.numbers) + (first+parity+1)%2) / 2
		c.yes[parity], c.no[parity] = c.yes[parity]+n, c.no[parity]+sent-n
	}
	return nil
}

// drive sends about so many items over the workload's connections, checks the
// answers, and returns how many there were and how long they took.
func (w workload) drive(address string, items int) (int, time.Duration, error) {
	clients := make([]*client, w.shape.connections)
	for i := range clients {
		c, err := w.dial(address)
		if err != nil {
			return 0, 0, err
		}
		defer c.conn.Close()
		if err := c.conn.SetDeadline(time.Now().Add(replyTime + time.Duration(items)*time.Microsecond)); err != nil {
			return 0, 0, err
		}
		clients[i] = c
	}
	var taken atomic.Int64
	var running sync.WaitGroup
	errs, started := make([]error, len(clients)), time.Now()
	for i, c := range clients {
		running.Go(func() {
			for size := len(c.numbers); errs[i] == nil; {
				end := int(taken.Add(int64(size)))
				if end > items {
					return
				}
				errs[i] = c.exchange(end - size)
			}
		})
	}
	running.Wait()
	took := time.Since(started)
	var total tally
	for _, c := range clients {
		for parity := range 2 {
			total.yes[parity] += c.yes[parity]
			total.no[parity] += c.no[parity]
		}
	}
	if err := errors.Join(errs...); err != nil {
		return 0, 0, err
	}
	return total.items(), took, w.check(total)
}
