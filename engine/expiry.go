package engine

import (
	"encoding/binary"
	"slices"
	"time"
)

const (
	sweepInterval = 100 * time.Millisecond
	// expiredPerLock bounds how long a sweep holds a shard.
	expiredPerLock = 128
)

// Deadline returns when a key expires, which may be Never.
func (tx *Tx) Deadline(key []byte) (deadline Time, exists bool) {
	if at := tx.find(key); at.o != nil {
		return at.o.deadline, true
	}
	return Never, false
}

// Expire sets when a key is deleted, which is at once if that is not in the
// future. It reports whether the key existed.
func (tx *Tx) Expire(key []byte, deadline Time) bool {
	at := tx.findToWrite(key)
	if at.o == nil || tx.hasPassed(deadline) {
		return tx.delete(at)
	}
	tx.setDeadline(at, deadline)
	return true
}

// Persist takes a key's deadline away, and reports whether it had one.
func (tx *Tx) Persist(key []byte) bool {
	at := tx.findToWrite(key)
	had := at.o != nil && at.o.deadline != Never
	if had {
		tx.setDeadline(at, Never)
	}
	return had
}

func (tx *Tx) setDeadline(at *spot, deadline Time) {
	tx.touch(at)
	tx.schedule(at, deadline)
	tx.scratch = binary.AppendUvarint(tx.scratch[:0], uint64(deadline))
	tx.log(opDeadline, at, tx.scratch)
}

func (tx *Tx) hasPassed(deadline Time) bool { return deadline <= max(tx.Now(), 0) }

func (tx *Tx) hasExpired(o *object) bool { return o.deadline != Never && tx.hasPassed(o.deadline) }

// isDue reports whether a shard may have a key that has expired.
func (tx *Tx) isDue(s *shard) bool {
	due := s.due.Load()
	return due != endOfTime && Time(due) <= tx.Now()
}

func (tx *Tx) mayMeetExpired() bool {
	e := tx.engine
	if e.tier != nil && tx.mayMeetExpiredInStore() {
		return true
	}
	if !slices.ContainsFunc(tx.held, func(i int) bool { return tx.isDue(&e.shards[i]) }) || e.closed {
		return false
	}
	for _, key := range tx.keys {
		hash := e.seed.hash(key)
		for db := range Databases {
			if o := e.peek(db, hash, key); o != nil && tx.hasExpired(o) {
				return true
			}
		}
	}
	return tx.keys == nil
}

// expire only hides the key from a read, if the disk has no space to log that, or if the
// read has found it in the store only after it selected another database.
// A Run that may write has been admitted for the keys that it names, and asks canExpire of others.
func (tx *Tx) expire(at *spot) {
	if !tx.exclusive && !at.o.is(fetched) {
		panic("engine: key was not declared")
	}
	if !tx.exclusive || tx.access < Write && !tx.canExpire(at.o) {
		at.o = nil
		return
	}
	tx.delete(at)
	tx.engine.expired.Add(1)
}

func (tx *Tx) canExpire(o *object) bool { return tx.admitRemoval(int(o.nameLen)+8) == nil }

// expireDue deletes at most so many of a shard's expired keys. It reports false if the disk has no space for that.
func (tx *Tx) expireDue(s *shard, most int) (able bool) {
	due := Time(endOfTime)
	for db, space := range s.spaces {
		if space == nil {
			continue
		}
		for t := &space.timers; len(*t) > 0; most-- {
			first := (*t)[0]
			if first.at > tx.Now() || most == 0 {
				due = min(due, first.at)
				break
			}
			if tx.hasExpired(first.o) && !tx.canExpire(first.o) {
				return false
			}
			if tx.findIn(new(spot), Read, db, first.o.name()).o != nil {
				t.place(0, timer{first.o.deadline, first.o})
			}
		}
	}
	s.due.Store(int64(due))
	return true
}

// sweep deletes the keys in memory that have expired.
func (s *Session) sweep() (err error) {
	for more := true; more && err == nil; {
		more, err = s.sweepOnce(expiredPerLock)
	}
	return err
}

// sweepOnce works off at most so many timers of each shard, and reports whether more are due.
func (s *Session) sweepOnce(most int) (more bool, err error) {
	e := s.tx.engine
	now := int64(timeOf(e.opts.Clock()))
	for i := e.nextDue(0, now); i < shardCount && err == nil; i = e.nextDue(i+1, now) {
		err = s.runShards(Freeze, i, i+1, func(tx *Tx) error {
			if shard := tx.shard(i); tx.isDue(shard) && tx.expireDue(shard, most) {
				more = more || tx.isDue(shard)
			}
			return nil
		})
	}
	return more, err
}

// nextDue is the first shard from one on that may have a key that has expired, or shardCount.
func (e *Engine) nextDue(shard int, now int64) int {
	for uint(shard) < shardCount && e.due[shard].Load() > now {
		shard++
	}
	return shard
}

func (e *Engine) sweepInBackground(s *Session) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	// It ends with the engine, or with the log.
	for s.sweep() == nil {
		_ = s.dropAbandoned()                    // It is tried again.
		more, _ := s.sweepStored(expiredPerLock) // A read that fails is logged.
		if s.Wait() != nil {
			return
		} else if more {
			continue
		}
		select {
		case <-e.quit:
			return
		case <-ticker.C:
		}
	}
}

// Expired counts the keys that have expired since the engine was opened.
func (e *Engine) Expired() uint64 { return e.expired.Load() }
