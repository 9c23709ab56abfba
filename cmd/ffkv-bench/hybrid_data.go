package main

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	setKey     = "members"
	valueBytes = 200
	// membersPerString is how the data set is made up.
	membersPerString = 4
)

// dialogue is a request, and the replies that it must get.
type dialogue struct {
	request, replies resp.Writer
	text             []byte
}

// uuid adds a member or the name of a string.
func (x *dialogue) uuid(number int) {
	x.text = appendUUID(x.text[:0], number)
	x.request.Bulk(x.text)
}

// value is random hex digits, which are always the same for one string.
func (x *dialogue) value(number int) []byte {
	var noise [valueBytes/2 + 8]byte
	random := rand.NewPCG(uint64(number), 0)
	for i := 0; i < valueBytes/2; i += 8 {
		binary.LittleEndian.PutUint64(noise[i:], random.Uint64())
	}
	x.text = hex.AppendEncode(x.text[:0], noise[:valueBytes/2])
	return x.text
}

func (x *dialogue) get(number int) {
	x.request.Array(2)
	x.request.BulkString("GET")
	x.uuid(number)
	x.replies.Bulk(x.value(number))
}

func (x *dialogue) set(number int) {
	x.request.Array(3)
	x.request.BulkString("SET")
	x.uuid(number)
	x.request.Bulk(x.value(number))
	x.replies.Simple("OK")
}

// onSet is a command that takes so many members from one on.
func (x *dialogue) onSet(name string, first, members int, reply int64) {
	x.request.Array(2 + members)
	x.request.BulkStrings(name, setKey)
	for i := range members {
		x.uuid(first + i)
	}
	x.replies.Int(reply)
}

// driveExact is for commands that are made one by one, each from the number of its first item.
func (s *server) driveExact(by shape, items int, command func(x *dialogue, number int)) (timing, error) {
	return s.drive(by, items, func(conn net.Conn) exchange {
		var x dialogue
		var got []byte
		return func(first int) error {
			x.request.Buf, x.replies.Buf = x.request.Buf[:0], x.replies.Buf[:0]
			for i := range by.pipeline {
				command(&x, first+i*by.perCommand)
			}
			got = append(got[:0], x.replies.Buf...)
			err := roundTrip(conn, x.request.Buf, got)
			if err == nil && !bytes.Equal(got, x.replies.Buf) {
				return fmt.Errorf("got %.200q, not %.200q", got, x.replies.Buf)
			}
			return err
		}
	})
}

// dataSet is a server with a set of so many members, and strings beside it.
type dataSet struct {
	*server
	members, strings int
	picked           int // items of the rows so far, so that each gets others
}

func (d *dataSet) load() error {
	sent, err := d.driveExact(shallowPipelines, d.members/membersPerString, (*dialogue).set)
	if d.strings = sent.items; err == nil {
		sent, err = d.driveExact(bulk, d.members, func(x *dialogue, first int) { x.onSet("SADD", first, bulk.perCommand, int64(bulk.perCommand)) })
		d.members = sent.items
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
	target  float64
	command func(d *dataSet, x *dialogue, number int)
}

func (r exactRow) String() string { return r.name + ", " + r.shape.name }

func exactRows() (all []exactRow) {
	for _, s := range []shape{{"pipelines of 32", 1, 32, 16, 0.05, ""}, {"no pipeline, 50 connections", 1, 1, 50, 0.025, ""}} {
		all = append(all, []exactRow{
			{"GET", s, 1, func(d *dataSet, x *dialogue, n int) { x.get(d.pick(n, d.strings)) }},
			{"SISMEMBER", s, 1, func(d *dataSet, x *dialogue, n int) { x.onSet("SISMEMBER", d.pick(n, d.members), 1, 1) }},
			{"SISMEMBER of absent members", s, min(2, float64(s.pipeline)), func(d *dataSet, x *dialogue, n int) { x.onSet("SISMEMBER", -1-d.picked-n, 1, 0) }},
			{"SET", s, 1, func(d *dataSet, x *dialogue, n int) { x.set(d.pick(n, d.strings)) }},
			{"SADD", s, 1, func(d *dataSet, x *dialogue, n int) { x.onSet("SADD", d.members+d.picked+n, 1, 1) }},
		}...)
	}
	return all
}

// measure counts the CPU time of what the server goes on to do in the background too.
func (d *dataSet) measure(row exactRow) (result, error) {
	d.readFiles() // The system may have dropped them while the other server ran.
	return d.server.measure(d.awaitIdle, func() (timing, error) {
		sent, err := d.driveExact(row.shape, int(float64(d.members)*row.shape.timed), func(x *dialogue, n int) { row.command(d, x, n) })
		d.picked += sent.items
		return sent, err
	})
}
