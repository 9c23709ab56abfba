package engine

import (
	"slices"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/wal"
)

// maxKeptRecord is the most that a session keeps of the memory for a record.
const maxKeptRecord = 4 << 20

// Access is what a function may do to the keys that it declares.
type Access uint8

const (
	// Read runs in parallel with other reads of the same keys.
	Read Access = iota
	// Write has the keys to itself.
	Write
)

// Session is one caller's sequence of operations. It lets a caller run many
// and wait once, and reuses their memory. It is not for concurrent use.
type Session struct {
	tx       Tx
	position wal.Position // the highest that its results depend on
}

// NewSession returns a session, which needs no closing.
func (e *Engine) NewSession() *Session {
	return &Session{tx: Tx{engine: e, batch: filters.Batch{Clock: e.opts.Clock}}}
}

// Run locks keys, calls fn, and logs what fn changed as one atomic record, even
// if fn then fails. fn may use no other key, and must not call the engine.
// Slices that tx returns are valid until the session's next operation.
func (s *Session) Run(access Access, keys [][]byte, fn func(tx *Tx) error) error {
	tx := &s.tx
	tx.access, tx.held, tx.record = access, tx.held[:0], tx.record[:0]
	for _, key := range keys {
		tx.held = append(tx.held, tx.engine.shardIndex(key))
	}
	if len(keys) > 1 {
		slices.Sort(tx.held) // One order for everyone rules out deadlock.
		tx.held = slices.Compact(tx.held)
	}
	for _, i := range tx.held {
		if mu := &tx.engine.shards[i].mu; access == Write {
			mu.Lock()
		} else {
			mu.RLock()
		}
	}
	defer s.logAndUnlock()
	if len(keys) > 0 && tx.engine.closed {
		return ErrClosed
	}
	return fn(tx)
}

func (s *Session) logAndUnlock() {
	tx := &s.tx
	var logged wal.Position
	if len(tx.record) > 0 {
		logged = tx.engine.disk.append(tx.record)
	}
	for _, i := range tx.held {
		shard := &tx.engine.shards[i]
		if logged != 0 {
			shard.position = logged
		}
		s.position = max(s.position, shard.position)
		if tx.access == Write {
			shard.mu.Unlock()
		} else {
			shard.mu.RUnlock()
		}
	}
	tx.held = tx.held[:0]
	if tx.batch.Trim(maxKeptRecord); cap(tx.record) > maxKeptRecord {
		tx.record = nil
	}
}

// Wait blocks until a crash cannot take back anything that the session has
// changed or seen. After an error, none of its results since the last Wait hold.
func (s *Session) Wait() error {
	if disk := s.tx.engine.disk; disk != nil {
		return disk.log.Wait(s.position)
	}
	return nil
}

// runOn is Run for one key.
func (s *Session) runOn(access Access, key []byte, fn func(tx *Tx) error) error {
	return s.Run(access, [][]byte{key}, fn)
}
