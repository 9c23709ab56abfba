package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ffkv/ffkv/engine"
)

var trackingCommands = []command{
	{
		name: "CLIENT TRACKING", syntax: "<ON | OFF> [OPTIN]", summary: "Send an invalidation when a key that this connection has read changes",
		alone: clientTracking,
	},
	{name: "CLIENT CACHING", syntax: "YES", summary: "Track the keys of the next command or transaction, in OPTIN mode", alone: clientCaching},
}

// trackedShare is the part of the memory limit that tracked keys may take.
const trackedShare = 16

// tracking tells a client when keys that it has read change.
//
// A key is watched before it is read, and an invalidation is written only
// between replies. So it follows every reply that it outdates, even one that is
// still waiting for the log.
type tracking struct {
	watcher   *engine.Watcher
	on, optIn bool
	caching   bool // CLIENT CACHING is in force
	// wake has the invalidations sent even if no command comes. It may be nil.
	wake func()

	pending atomic.Bool
	mu      sync.Mutex // guards changes
	changes []engine.Change
}

func (t *tracking) wanted() bool { return t.on && (!t.optIn || t.caching) }

// endCaching comes after each command. As in Redis, CLIENT CACHING outlasts
// every CLIENT command, and holds for a whole transaction.
func (s *session) endCaching() {
	if s.tracking.caching && !s.transaction.open && !strings.HasPrefix(s.command.name, "CLIENT ") {
		s.tracking.caching = false
	}
}

func (t *tracking) stop() {
	t.watcher.Clear()
	t.take()
	t.on, t.optIn, t.caching = false, false, false
}

func (s *session) track(keys [][]byte) {
	for _, key := range keys {
		for more := s.tracking.watcher.Add(s.db.Database(), key); more && s.server.tracksTooMuch(); {
			more = s.evictTracked()
		}
	}
}

func (s *Server) tracksTooMuch() bool {
	keys, bytes := s.engine.Watched()
	return keys > int64(s.limits.TrackedKeys) || bytes > s.memory.Limit()/trackedShare
}

// evictTracked makes room for many keys, since it has to look at every connection.
// It reports whether there were any.
func (s *session) evictTracked() bool {
	largest := s.tracking.watcher
	for _, other := range s.server.sessions() {
		if other.tracking.watcher.Len() > largest.Len() {
			largest = other.tracking.watcher
		}
	}
	found := largest.Len() > 0
	keys, _ := s.server.engine.Watched()
	for range max(keys/1000, 1) {
		largest.Evict()
	}
	return found
}

// invalidate is called on the goroutine that makes the change.
func (t *tracking) invalidate(change engine.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changes = append(t.changes, change); !t.pending.Swap(true) && t.wake != nil {
		go t.wake()
	}
}

func (t *tracking) take() (changes []engine.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes, t.changes = t.changes, nil
	t.pending.Store(false)
	return changes
}

func (s *session) writeInvalidations() {
	if !s.tracking.pending.Load() {
		return
	}
	changes := s.tracking.take()
	for i, change := range changes {
		// The user may have lost the key since it was read. Its cache must still drop it.
		changes[i].Flushed = change.Flushed || !s.user.sees([]byte(change.Key))
	}
	for _, change := range slices.CompactFunc(changes, func(a, b engine.Change) bool { return a.Flushed && b.Flushed }) {
		s.out.Push(2)
		if s.out.BulkString("invalidate"); change.Flushed {
			s.out.Null()
		} else {
			s.out.Array(1)
			s.out.BulkString(change.Key)
		}
	}
}

func clientTracking(s *session, args [][]byte) error {
	a, t, optIn := arguments{rest: args}, &s.tracking, false
	on := a.choice("ON", "OFF") == 0
	for a.more() {
		switch option := string(a.option()); option {
		case "OPTIN":
			optIn = true
		case "BCAST", "PREFIX", "OPTOUT", "NOLOOP", "REDIRECT":
			a.fail(fmt.Errorf("tracking with %s is not supported: ffkv has the default mode and OPTIN", option))
		default:
			a.unknown()
		}
	}
	switch {
	case a.err != nil:
		return a.err
	case !on:
		t.stop()
	case !s.out.RESP3:
		return errors.New("tracking needs RESP3: send HELLO 3 first")
	default:
		t.on, t.optIn = true, optIn
	}
	return s.ok(nil)
}

func clientCaching(s *session, args [][]byte) error {
	a := arguments{rest: args}
	if a.choice("YES"); a.end() != nil {
		return a.err
	}
	if !s.tracking.optIn {
		return errors.New("CLIENT CACHING YES needs CLIENT TRACKING ON OPTIN")
	}
	s.tracking.caching = true
	return s.ok(nil)
}
