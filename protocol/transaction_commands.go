package protocol

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/resp"
)

var transactionCommands = []command{
	{name: "MULTI", summary: "Queue the commands that follow", traits: immediate | needsServer | instant, alone: multi},
	{name: "EXEC", summary: "Run the queued commands as one, unless a watched key has changed", traits: immediate | instant, alone: exec},
	{name: "DISCARD", summary: "Drop the queued commands", traits: immediate | instant, alone: discard},
	{
		name: "WATCH", syntax: "key [key ...]", summary: "Make the next EXEC depend on keys not changing",
		traits: immediate | needsServer, alone: watchKeys,
	},
	{name: "UNWATCH", summary: "Forget the watched keys", traits: instant, alone: func(s *session, _ [][]byte) error { s.watch.clear(); return s.ok(nil) }},
}

// transaction is what has come since MULTI.
type transaction struct {
	open, spoiled bool
	heavy         bool  // its commands are too many or too slow for the loop
	user          *User // at MULTI
	commands      []resp.Command
	bytes         int
	// addedWords and addedBytes are of the commands that add data.
	addedWords, addedBytes int
	sources                [][]byte // of copies

	// What EXEC must lock.
	access  engine.Access
	keys    [][]byte
	allKeys bool
}

// watch is the keys of WATCH.
type watch struct {
	watcher *engine.Watcher
	broken  atomic.Bool
	keys    [][]byte
	dbs     []int // of each key
	bytes   int
}

func (w *watch) clear() {
	if w.keys != nil || w.broken.Load() {
		w.watcher.Clear()
		w.keys, w.dbs, w.bytes = nil, nil, 0
		w.broken.Store(false)
	}
}

func (s *session) endTransaction() {
	s.transaction = transaction{}
	s.watch.clear()
}

// spoilTransaction makes EXEC fail, after a command that could not be queued.
func (s *session) spoilTransaction(reason error) error {
	if s.transaction.open {
		s.transaction = transaction{open: true, spoiled: true}
	}
	return reason
}

func totalLength(words [][]byte) (length int) {
	for _, word := range words {
		length += len(word)
	}
	return length
}

// admitToTransaction comes before what a transaction holds grows by so many bytes.
func (s *session) admitToTransaction(held, more int) error {
	switch limit := s.server.limits.TransactionBytes; {
	case held+more > limit:
		return overLimit("a transaction", limit, "max_transaction_bytes")
	case held+more > smallBytes:
		return s.reserve(more)
	}
	return nil
}

func (s *session) enqueue(c *command, request resp.Command, args [][]byte) error {
	t, length := &s.transaction, totalLength(request)
	if c.is(noTransaction) {
		return s.spoilTransaction(errors.New("Command not allowed inside a transaction")) //nolint:staticcheck,revive // Redis's words.
	}
	if !t.spoiled {
		size := length + resp.WordBytes*(len(request)+1)
		if err := s.admitToTransaction(t.bytes, size); err != nil {
			return s.spoilTransaction(err)
		}
		// The request lies in the parser's buffer.
		text, kept := make([]byte, 0, length), make(resp.Command, len(request))
		for i, arg := range request {
			text = append(text, arg...)
			kept[i] = text[len(text)-len(arg) : len(text) : len(text)]
		}
		t.commands, t.keys = append(t.commands, kept), c.keys.appendTo(t.keys, kept[len(kept)-len(args):])
		t.bytes, t.access, t.allKeys = t.bytes+size, max(t.access, c.access()), t.allKeys || c.is(everyKey)
		if t.heavy = t.heavy || s.heavy || t.bytes > smallBytes; c.addsData() {
			t.addedWords, t.addedBytes = t.addedWords+len(args), t.addedBytes+length
		}
		if c.source > 0 {
			t.sources = append(t.sources, kept[c.source])
		}
	}
	s.out.Simple("QUEUED")
	return nil
}

func multi(s *session, _ [][]byte) error {
	if s.transaction.open {
		return errors.New("MULTI calls can not be nested")
	}
	s.transaction.open, s.transaction.user = true, s.user
	return s.ok(nil)
}

func discard(s *session, _ [][]byte) error {
	if !s.transaction.open {
		return errors.New("DISCARD without MULTI")
	}
	s.endTransaction()
	return s.ok(nil)
}

func exec(s *session, _ [][]byte) error {
	t := s.transaction
	if !t.open {
		return errors.New("EXEC without MULTI")
	}
	s.transaction = transaction{}
	defer func(exec *command) { s.watch.clear(); s.command, s.executing = exec, false }(s.command)
	if t.spoiled {
		return codedError("EXECABORT Transaction discarded because of previous errors.")
	}
	if err := s.permitAgain(&t); err != nil {
		return aborted(err)
	}
	s.executing = true
	return s.lock(t.access, append(t.keys, s.watch.keys...), t.allKeys, func(tx *engine.Tx) error {
		if s.watchIsBroken(tx) {
			s.out.NullArray()
			return nil
		}
		if err := t.admit(tx); err != nil {
			return aborted(err)
		}
		s.out.Array(len(t.commands))
		commands := t.commands
		for s.starved = nil; len(commands) > 0 && s.starved == nil; {
			commands = s.answer(commands)
		}
		// What follows may count on it, such as the delete of a key that was to be copied.
		for range commands {
			s.writeError(s.starved)
		}
		return nil
	})
}

func aborted(reason error) error {
	return codedError("EXECABORT Transaction discarded because of: " + errorLine(reason))
}

// permitAgain keeps a change of the user's rules from stopping a transaction halfway.
func (s *session) permitAgain(t *transaction) (err error) {
	for i := 0; t.user != s.user && i < len(t.commands) && err == nil; i++ {
		c, args, _ := s.server.table.resolve(t.commands[i]) // It was queued.
		err = s.user.permit(c, c.keys.appendTo(nil, args))
	}
	return err
}

func (t *transaction) admit(tx *engine.Tx) (err error) {
	if t.allKeys && t.access >= engine.Write {
		err = tx.AdmitDeletes(t.keys)
	}
	if err != nil || t.addedWords == 0 {
		return err
	}
	var copied uint64
	for _, key := range t.sources {
		copied += tx.CopyBytes(key)
	}
	return tx.Admit(t.addedWords, t.addedBytes, int(copied))
}

// watchIsBroken looks at each watched key, so that one that has expired is deleted.
func (s *session) watchIsBroken(tx *engine.Tx) bool {
	selected := s.db.Database()
	for i, key := range s.watch.keys {
		_ = tx.Select(s.watch.dbs[i]) // It has been selected before.
		tx.Kind(key)
	}
	_ = tx.Select(selected)
	return s.watch.broken.Load()
}

func watchKeys(s *session, keys [][]byte) error {
	if s.transaction.open {
		return errors.New("WATCH inside MULTI is not allowed")
	}
	w, db := &s.watch, s.db.Database()
	return s.ok(s.db.Run(engine.Read, keys, func(tx *engine.Tx) error {
		for _, key := range keys {
			size := engine.WatchBytes(key)
			if err := s.admitToTransaction(w.bytes, size); err != nil {
				w.broken.Store(true) // EXEC must not run unguarded.
				return err
			}
			if !w.broken.Load() && tx.Watch(w.watcher, key) {
				w.keys, w.dbs, w.bytes = append(w.keys, bytes.Clone(key)), append(w.dbs, db), w.bytes+size
			}
		}
		return nil
	}))
}
