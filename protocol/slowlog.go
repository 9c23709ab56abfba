package protocol

import (
	"fmt"
	"sync"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const (
	// DefaultSlowTime is the default of [Options.SlowTime].
	DefaultSlowTime = 10 * time.Millisecond

	maxSlowEntries = 128
	// An entry shows so many keys, and so many bytes of each.
	maxSlowKeys, maxSlowKeyBytes = 8, 128
)

var slowlogCommands = []command{
	{
		name: "SLOWLOG GET", syntax: "[count]", summary: "Return the latest slow commands, with their keys and no other arguments",
		traits: admin | anyKey, alone: slowlogGet,
	},
	{name: "SLOWLOG LEN", summary: "Count the slow commands that are kept", traits: admin, alone: slowlogLength},
	{name: "SLOWLOG RESET", summary: "Forget the slow commands", traits: admin, alone: slowlogReset},
}

type slowlog struct {
	mu      sync.Mutex
	entries []slowEntry // newest first
	total   int64
}

type slowEntry struct {
	id            int64
	ended         time.Time
	took          time.Duration
	words         []string
	address, name string
}

func (l *slowlog) add(e slowEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.id, l.total = l.total, l.total+1
	l.entries = append([]slowEntry{e}, l.entries[:min(len(l.entries), maxSlowEntries-1)]...)
}

// read returns entries that never change.
func (l *slowlog) read() (entries []slowEntry, total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries, l.total
}

// slowWords shows a request that was timed with so many after it.
func slowWords(c *command, request resp.Command, others int) []string {
	words := c.words()
	args := request[len(words):]
	keys := c.keys.appendTo(nil, args[:min(len(args), maxSlowKeys*max(c.keys.step, 1))])
	for _, key := range keys {
		if words = append(words, string(key[:min(len(key), maxSlowKeyBytes)])); len(key) > maxSlowKeyBytes {
			words[len(words)-1] += fmt.Sprintf("... (%d more bytes)", len(key)-maxSlowKeyBytes)
		}
	}
	if len(args) > len(keys) {
		words = append(words, fmt.Sprintf("... (%d more arguments)", len(args)-len(keys)))
	}
	if others > 0 {
		words = append(words, fmt.Sprintf("(timed with the next %d commands of a pipeline)", others))
	}
	return words
}

func slowlogGet(s *session, args [][]byte) error {
	a, count := arguments{rest: args}, int64(10)
	if a.more() {
		count = a.atLeast(-1, "count")
	}
	entries, _ := s.server.slowlog.read()
	if count >= 0 && count < int64(len(entries)) {
		entries = entries[:count]
	}
	s.out.Array(len(entries))
	for _, e := range entries {
		s.out.Array(6)
		s.out.Int(e.id)
		s.out.Int(e.ended.Unix())
		s.out.Int(e.took.Microseconds())
		s.out.Command(e.words...)
		s.out.BulkStrings(e.address, e.name)
	}
	return a.err
}

func slowlogLength(s *session, _ [][]byte) error {
	entries, _ := s.server.slowlog.read()
	return s.count(len(entries), nil)
}

func slowlogReset(s *session, _ [][]byte) error {
	l := &s.server.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	return s.ok(nil)
}
