package main

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	setKey     = "members"
	valueBytes = 200
	// membersPerString is how the data set is made up.
	membersPerString = 4
)

// exchange is a request, and the replies that it must get.
type exchange struct {
	request, replies resp.Writer
	text             []byte
}

// uuid adds a member or the name of a string.
func (x *exchange) uuid(number int) {
	x.text = appendUUID(x.text[:0], number)
	x.request.Bulk(x.text)
}

// value is random hex digits, which are always the same for one string.
func (x *exchange) value(number int) []byte {
	var noise [valueBytes/2 + 8]byte
	random := rand.NewPCG(uint64(number), 0)
	for i := 0; i < valueBytes/2; i += 8 {
		binary.LittleEndian.PutUint64(noise[i:], random.Uint64())
	}
	x.text = hex.AppendEncode(x.text[:0], noise[:valueBytes/2])
	return x.text
}

func (x *exchange) get(number int) {
	x.request.Array(2)
	x.request.BulkString("GET")
	x.uuid(number)
	x.replies.Bulk(x.value(number))
}

func (x *exchange) set(number int) {
	x.request.Array(3)
	x.request.BulkString("SET")
	x.uuid(number)
	x.request.Bulk(x.value(number))
	x.replies.Simple("OK")
}

// onSet is a command that takes so many members from one on.
func (x *exchange) onSet(name string, first, members int, reply int64) {
	x.request.Array(2 + members)
	x.request.BulkStrings(name, setKey)
	for i := range members {
		x.uuid(first + i)
	}
	x.replies.Int(reply)
}

// driveExact is [workload.drive] for commands that are made one by one, each from the number of its first item.
func driveExact(address string, s shape, items int, command func(x *exchange, number int)) (int, time.Duration, error) {
	exchanges := make([]func(int) error, s.connections)
	for i := range exchanges {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return 0, 0, err
		}
		defer conn.Close()
		var x exchange
		var got []byte
		exchanges[i] = func(first int) error {
			x.request.Buf, x.replies.Buf = x.request.Buf[:0], x.replies.Buf[:0]
			for i := range s.pipeline {
				command(&x, first+i*s.perCommand)
			}
			_ = conn.SetDeadline(time.Now().Add(replyTime)) // The write reports a connection that is closed.
			if _, err := conn.Write(x.request.Buf); err != nil {
				return err
			}
			got = append(got[:0], x.replies.Buf...)
			if n, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, x.replies.Buf) {
				return fmt.Errorf("got %.200q, not %.200q (%v)", got[:n], x.replies.Buf, err) //nolint:errorlint // It may be nil.
			}
			return nil
		}
	}
	return share(items, s.items(), exchanges)
}

// dataSet is a server with a set of so many members, and strings beside it.
type dataSet struct {
	*server
	members, strings int
	picked           int // items of the rows so far, so that each gets others
}

func (d *dataSet) load() (err error) {
	d.strings, _, err = driveExact(d.address, shallowPipelines, d.members/membersPerString, (*exchange).set)
	if err == nil {
		d.members, _, err = driveExact(d.address, bulk, d.members, func(x *exchange, first int) { x.onSet("SADD", first, bulk.perCommand, int64(bulk.perCommand)) })
	}
	return err
}

// pick spreads numbers evenly over a range, so that no cache can hold what is asked for.
func (d *dataSet) pick(number, among int) int {
	return int(rand.NewPCG(uint64(d.picked+number), 1).Uint64() % uint64(among))
}

// exactRow is one command over a data set.
type exactRow struct {
	name    string
	shape   shape
	command func(d *dataSet, x *exchange, number int)
}

func (r exactRow) String() string { return r.name + ", " + r.shape.name }

func exactRows() (all []exactRow) {
	for _, s := range []shape{{"pipelines of 32", 1, 32, 16, 0.05, ""}, {"no pipeline, 50 connections", 1, 1, 50, 0.025, ""}} {
		all = append(all, []exactRow{
			{"GET", s, func(d *dataSet, x *exchange, n int) { x.get(d.pick(n, d.strings)) }},
			{"SISMEMBER", s, func(d *dataSet, x *exchange, n int) { x.onSet("SISMEMBER", d.pick(n, d.members), 1, 1) }},
			{"SISMEMBER of absent members", s, func(d *dataSet, x *exchange, n int) { x.onSet("SISMEMBER", -1-d.picked-n, 1, 0) }},
			{"SET", s, func(d *dataSet, x *exchange, n int) { x.set(d.pick(n, d.strings)) }},
			{"SADD", s, func(d *dataSet, x *exchange, n int) { x.onSet("SADD", d.members+d.picked+n, 1, 1) }},
		}...)
	}
	return all
}

// measure counts the CPU time of what the server goes on to do in the background too.
func (d *dataSet) measure(row exactRow) (result, error) {
	d.readFiles()
	before, err := d.cpuSeconds()
	if err != nil {
		return result{}, err
	}
	items, took, err := driveExact(d.address, row.shape, int(float64(d.members)*row.shape.share), func(x *exchange, n int) { row.command(d, x, n) })
	if d.picked += items; err != nil {
		return result{}, err
	}
	after, err := d.awaitIdle()
	return newResult(items, took, before, after), err
}
