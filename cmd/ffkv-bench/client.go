package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/protocol/socket"
)

const replyTime = time.Minute

// quickConn makes as few system calls as a connection can.
type quickConn struct{ *socket.Conn }

func (c quickConn) Write(data []byte) (int, error) {
	n := c.WriteNow(data)
	if n == len(data) {
		return n, nil
	}
	rest, err := c.Conn.Write(data[n:])
	return n + rest, err
}

func (c quickConn) Close() error {
	c.EndStreak()
	return c.Conn.Close()
}

// dial returns a connection that has logged in, if the server asks for that. It fails after the given time.
func (s *server) dial(lifetime time.Duration) (net.Conn, error) {
	plain, err := net.Dial("tcp", s.address)
	if err != nil {
		return nil, err
	}
	quick := quickConn{socket.New(plain)}
	_ = quick.SetDeadline(time.Now().Add(lifetime)) // It fails only on a closed connection.
	if quick.StartStreak(); s.tls == nil {
		return quick, nil
	}
	conn := tls.Client(quick, s.tls)
	if _, err := succeeded(resp.NewClient(conn).Do("AUTH", userName, s.password)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// roundTrip sends a request, and reads until replies is full.
func roundTrip(conn net.Conn, request, replies []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	if n, err := io.ReadFull(conn, replies); err != nil {
		return fmt.Errorf("after %.80q: %w", replies[:n], err)
	}
	return nil
}

// exchange sends the items numbered from first on, and checks the answers.
type exchange func(first int) error

// errEnough is what an exchange ends a drive with.
var errEnough = errors.New("enough")

// timing is what came of a drive.
type timing struct {
	items      int
	took       time.Duration
	roundTrips []time.Duration // in order of length
}

func (t timing) percentile(p int) time.Duration { return t.roundTrips[(len(t.roundTrips)-1)*p/100] }

// drive has each connection of a shape take one request's items at a time, until too few are left.
func (s *server) drive(by shape, items int, newExchange func(net.Conn) exchange) (timing, error) {
	exchanges := make([]exchange, by.connections)
	for i := range exchanges {
		conn, err := s.dial(replyTime + time.Duration(items)*20*time.Microsecond)
		if err != nil {
			return timing{}, err
		}
		defer conn.Close()
		exchanges[i] = newExchange(conn)
	}
	var taken atomic.Int64
	var running sync.WaitGroup
	size, errs, times := by.items(), make([]error, len(exchanges)), make([][]time.Duration, len(exchanges))
	started := time.Now()
	for i, exchange := range exchanges {
		running.Go(func() {
			var err error
			var mine []time.Duration
			for before := time.Since(started); err == nil; {
				if end := int(taken.Add(int64(size))); end > items {
					break
				} else if err = exchange(end - size); err == nil {
					now := time.Since(started)
					mine, before = append(mine, now-before), now
				}
			}
			if times[i] = mine; !errors.Is(err, errEnough) {
				errs[i] = err
			}
		})
	}
	running.Wait()
	t := timing{took: time.Since(started), roundTrips: slices.Concat(times...)}
	slices.Sort(t.roundTrips)
	t.items = size * len(t.roundTrips)
	return t, errors.Join(errs...)
}
