package engine

import (
	"runtime"
	"slices"

	"github.com/ffkv/ffkv/wal"
)

const (
	// maxKept is the most memory that a session keeps from one Run to the next.
	maxKept = 8 << 20
	// longRecord is that of a Run whose replies take long enough for another to use its keys meanwhile.
	longRecord = 4 << 10
)

// Access is what a function may do to the keys that it declares. Each allows
// what those before it do.
type Access uint8

const (
	// Read runs in parallel with other reads of the same keys.
	Read Access = iota
	// Freeze has the keys to itself, to start a dump or an export.
	Freeze
	// Write may change them.
	Write
	// Import may also call [Session.LoadChunk]. Other loads wait for it.
	Import
)

// Session is one caller's sequence of operations. It lets a caller run many
// and wait once, and reuses their memory. It is not for concurrent use.
type Session struct {
	tx       Tx
	id       uint64
	running  bool
	position wal.Position // the highest that its results depend on
	mustSync bool         // the next Wait syncs, whatever the durability
	logged   int          // bytes, since the last Wait
	burdened bool         // it has added to the changes of hybrid storage since then
	own      bool         // it is the engine's own, which a restore lets in
}

// NewSession returns a session on database 0. It needs no closing, but see [Session.EndTransfers].
func (e *Engine) NewSession() *Session {
	s := &Session{tx: Tx{engine: e}, id: e.lastSession.Add(1)}
	s.tx.governed, s.tx.batch.Clock, s.tx.batch.Admit = true, s.tx.steadyInstant, s.tx.admitGrowth
	return s
}

func (e *Engine) ownSession() *Session {
	s := e.NewSession()
	s.own = true
	return s
}

// Select is [Tx.Select].
func (s *Session) Select(db int) error { return s.tx.Select(db) }

// Database is the one that is selected.
func (s *Session) Database() int { return s.tx.db }

func (s *Session) keyName(key []byte) KeyName { return KeyName{s.tx.db, string(key)} }

// Run locks keys, in every database, calls fn, and logs what fn changed as one
// atomic record, even if fn then fails. Time stands still for fn.
//
// fn may use no other key, and must not call the engine or another session. It
// may call this one, whose work then becomes part of the record.
// Slices that tx returns are valid until the session's next operation.
func (s *Session) Run(access Access, keys [][]byte, fn func(tx *Tx) error) error {
	tx := &s.tx
	if s.running {
		return tx.call(keys, fn)
	}
	for _, key := range keys {
		tx.hold(shardIndex(tx.engine.seed.hash(key)))
	}
	if len(tx.held) > 1 {
		slices.Sort(tx.held) // One order for everyone rules out deadlock.
	}
	return s.runHeld(access, keys, fn)
}

// RunAll is Run over every key, which whatever works on a whole database needs.
// A Read holds up all writers while it lasts, and a Write everyone.
func (s *Session) RunAll(access Access, fn func(tx *Tx) error) error {
	return s.runShards(access, 0, shardCount, fn)
}

// runOn is Run for one key.
func (s *Session) runOn(access Access, key []byte, fn func(tx *Tx) error) error {
	return s.Run(access, [][]byte{key}, fn)
}

// runIn is Run with another database selected.
func (s *Session) runIn(db int, access Access, keys [][]byte, fn func(tx *Tx) error) error {
	return s.selecting(db, func() error { return s.Run(access, keys, fn) })
}

func (s *Session) selecting(db int, run func() error) error {
	defer func(selected int) { s.tx.db = selected }(s.tx.db)
	s.tx.db = db
	return run()
}

// runShards is Run for every key of some shards.
func (s *Session) runShards(access Access, from, to int, fn func(tx *Tx) error) error {
	if s.running {
		return s.tx.call(nil, fn)
	}
	for i := from; i < to; i++ {
		s.tx.hold(i)
	}
	return s.runHeld(access, nil, fn)
}

// runHeld takes nil keys for all that the shards have.
func (s *Session) runHeld(access Access, keys [][]byte, fn func(tx *Tx) error) error {
	tx := &s.tx
	if tx.access = access; access == Import {
		tx.engine.importing.Lock()
		defer tx.engine.importing.Unlock()
	}
	tx.keys = keys
	tx.lock(access != Read)
	s.running = true
	defer s.logAndUnlock()
	if err := tx.enter(); err != nil {
		return err
	}
	switch e := tx.engine; {
	case len(tx.held) == 0:
	case e.closed:
		return ErrClosed
	case e.restoring.Load() && !s.own:
		return ErrRestoring
	}
	if access >= Write {
		if err := tx.AdmitDeletes(keys); err != nil {
			return err
		}
	}
	for i := 0; i+minPrefetch <= min(len(keys), maxPrefetch); i += PrefetchKeys {
		s.Prefetch(access, keys[i:], nil)
	}
	return tx.call(nil, fn)
}

// enter comes between locking and running. A key that has been seen to expire must not come
// back, whatever the clock does next, so a read that may meet one has to be able to delete it.
func (tx *Tx) enter() error {
	for {
		if tx.engine.tier != nil {
			if err := tx.prepare(); err != nil {
				return err
			}
		}
		if tx.exclusive || !tx.mayMeetExpired() {
			return nil
		}
		tx.dropClaim()
		tx.unlock()
		tx.lock(true)
	}
}

func (s *Session) logAndUnlock() {
	tx := &s.tx
	var logged wal.Position
	if len(tx.record) > 0 {
		logged = tx.engine.disk.append(tx.record)
	}
	tx.recount.commit(&tx.engine.counters)
	for _, i := range tx.held {
		shard := &tx.engine.shards[i]
		if logged != 0 {
			shard.position = logged
		}
		s.position = max(s.position, shard.position)
	}
	if tx.unsaved > 0 {
		tx.engine.tier.changed.Add(tx.unsaved)
		s.burdened, tx.unsaved = true, 0
	}
	tx.leave()
	tx.endAdmission()
	if tx.queued && len(tx.record) >= longRecord {
		runtime.Gosched() // The next in line would wait for this thread, or for an idle one to wake.
	}
	tx.queued = false
	s.running, s.logged, tx.record = false, s.logged+len(tx.record), tx.record[:0]
	if s.Bytes() > maxKept {
		s.Trim()
	}
	if logged != 0 && tx.engine.disk.log.Backlog() > maxBacklog {
		_ = tx.engine.disk.log.Wait(logged) // The failure lasts, so Wait reports it.
	}
}

// seeAll comes after a result that no lock has covered.
func (s *Session) seeAll() {
	if d := s.tx.engine.disk; d != nil {
		s.position = d.log.End()
	}
}

// Bytes is how much memory the session keeps for its next operation.
func (s *Session) Bytes() int {
	return cap(s.tx.record) + cap(s.tx.scratch) + cap(s.tx.outcomes) + 8*cap(s.tx.sizes) + s.tx.batch.Bytes()
}

// Trim lets go of that memory. It must not be called within a Run.
func (s *Session) Trim() {
	s.tx.record, s.tx.scratch, s.tx.outcomes, s.tx.sizes = nil, nil, nil, nil
	s.tx.batch.Trim()
}

// ShouldWait reports whether the session has written enough to call Wait before it goes on.
func (s *Session) ShouldWait() bool { return s.logged > maxBacklog || s.tx.crowded }

// Settled reports whether Wait would return at once.
func (s *Session) Settled() bool {
	disk := s.tx.engine.disk
	return disk == nil || !s.tx.added && !s.burdened && !s.tx.crowded && !s.mustSync && disk.log.Committed(s.position)
}

// Wait blocks until a crash cannot take back anything that the session has
// changed or seen. After an error, none of its results since the last Wait hold.
// It also slows a session that adds data faster than checkpoints can store it.
func (s *Session) Wait() error { return s.wait((*wal.Log).Wait) }

// Commit is Wait for a caller that runs many sessions and then waits for them all. It does not hold the log back for others to join.
func (s *Session) Commit() error { return s.wait((*wal.Log).Commit) }

func (s *Session) wait(forLog func(*wal.Log, wal.Position) error) error {
	disk := s.tx.engine.disk
	if s.tx.ahead > 0 && !s.running {
		s.tx.forgetFetches(0)
	}
	if disk == nil || s.running { // A Run's results are waited for after it.
		return nil
	}
	if s.logged = 0; s.tx.added {
		s.tx.added = false
		s.tx.engine.pace()
	}
	if s.burdened {
		s.burdened = false
		s.tx.engine.paceChanges()
	}
	if s.tx.crowded {
		s.tx.crowded = false
		s.tx.engine.awaitRoom()
	}
	if s.mustSync {
		s.mustSync = false
		return disk.log.Sync()
	}
	return forLog(disk.log, s.position)
}
