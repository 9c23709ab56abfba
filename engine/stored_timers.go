package engine

import (
	"cmp"
	"slices"

	"github.com/ffkv/ffkv/snapshot/store"
)

// nextTimer returns where a sweep of the store's timers goes on.
func (v *storeVersion) nextTimer(db int) store.Timer {
	if v.Census[db].Expiring == 0 {
		return store.Timer{Deadline: endOfTime}
	}
	if next := v.swept[db].Load(); next != nil {
		return *next
	}
	return store.Timer{}
}

func (tx *Tx) mayMeetExpiredInStore() bool {
	if tx.keys != nil {
		return slices.ContainsFunc(tx.fetches, func(f fetch) bool {
			// One that was fetched ahead for another Run may be in the keyspace by now.
			return f.o != nil && tx.isHeld(shardIndex(f.hash)) && tx.hasExpired(f.o)
		})
	}
	v := tx.engine.tier.version.Load()
	for db := range Databases {
		if due := v.nextTimer(db).Deadline; due != endOfTime && Time(due) <= tx.Now() {
			return true
		}
	}
	return false
}

// sweepStored works off at most so many of the store's timers in each database, and reports whether more
// are due. A timer whose key has changed since the checkpoint is passed over, since memory then has one.
func (s *Session) sweepStored(most int) (more bool, err error) {
	e := s.tx.engine
	if e.tier == nil {
		return false, nil
	}
	v, now := e.tier.version.Load(), int64(timeOf(e.opts.Clock()))
	for db := range Databases {
		if v.nextTimer(db).Deadline <= now {
			swept, dbErr := s.sweepStoredIn(v, db, now, most)
			more, err = more || swept && v.nextTimer(db).Deadline <= now, cmp.Or(err, dbErr)
		}
	}
	return more, err
}

func (s *Session) sweepStoredIn(v *storeVersion, db int, now int64, most int) (swept bool, err error) {
	var names [][]byte
	next := store.Timer{Deadline: endOfTime}
	err = s.tx.engine.tier.read(func(r *store.Reader) error {
		return r.Timers(v.Space(db), v.nextTimer(db), func(t store.Timer) bool {
			if t.Deadline > now || len(names) == most {
				next = t
				return false
			}
			names = append(names, t.Name)
			return true
		})
	})
	if err == nil {
		swept, err = s.expireStored(db, names)
	}
	if swept {
		v.swept[db].Store(&next)
	}
	return swept, err
}

// expireStored deletes those of some keys that have expired. It reports false if it cannot.
func (s *Session) expireStored(db int, names [][]byte) (able bool, err error) {
	able = true
	for i := 0; i < len(names) && able; i += expiredPerLock {
		some := names[i:min(i+expiredPerLock, len(names))]
		err = s.runIn(db, Freeze, some, func(tx *Tx) error {
			for _, name := range some {
				at := new(spot)
				if tx.lookUp(at, db, name); at.o != nil && tx.hasExpired(at.o) {
					able = able && tx.exclusive && tx.canExpire(at.o)
					tx.expire(at)
				}
			}
			return nil
		})
		able = able && err == nil
	}
	return able, err
}
