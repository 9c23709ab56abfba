package main

import (
	"bytes"
	"fmt"
	"strings"
)

const (
	exactValue = "a value of 32 bytes, as a token."
	valueReply = "$32\r\n" + exactValue + "\r\n"
	nullReply  = "$-1\r\n"
)

// exactType is the commands of a type whose every reply is known beforehand.
type exactType struct {
	name        string
	add, lookup []string
	// The replies to an add, and to a lookup of an item that is present and absent.
	added, present, absent string
}

var exactTypes = []exactType{
	{"String", []string{"SET", itemTemplate, exactValue}, []string{"GET", itemTemplate}, "+OK\r\n", valueReply, nullReply},
	{"Hash", []string{"HSET", itemTemplate, "field", exactValue}, []string{"HGET", itemTemplate, "field"}, ":1\r\n", valueReply, nullReply},
	{"Set", []string{"SADD", key, itemTemplate}, []string{"SISMEMBER", key, itemTemplate}, ":1\r\n", ":1\r\n", ":0\r\n"},
}

func (e exactType) String() string { return e.name }

// prepare fills in as many items as any row looks up.
func (e exactType) prepare(s *server, w workload, capacity int) error {
	if !w.lookup {
		return nil
	}
	return s.fill(workload{dataType: e, shape: deepPipelines}, int(float64(capacity)*shallowPipelines.share)+deepPipelines.pipeline)
}

func (e exactType) command(w workload) []string {
	if w.lookup {
		return e.lookup
	}
	return e.add
}

func (e exactType) newChecker(w workload) checker {
	turns := []string{e.added, e.added}
	if w.lookup {
		turns = []string{e.present, e.absent}
	}
	var c exactChecker
	for parity := range c {
		var replies strings.Builder
		for i := range w.shape.pipeline {
			replies.WriteString(turns[(parity+i)%2])
		}
		c[parity] = []byte(replies.String())
	}
	return c
}

func (exactType) judge(workload, []checker) error { return nil }

// exactChecker is the replies to a request that starts at an even and at an odd item.
type exactChecker [2][]byte

func (c exactChecker) size(first int) int { return len(c[first%2]) }

func (c exactChecker) check(first int, replies []byte) error {
	if !bytes.Equal(replies, c[first%2]) {
		return fmt.Errorf("unexpected reply %.200q", replies)
	}
	return nil
}
