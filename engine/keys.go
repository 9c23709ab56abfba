package engine

import (
	"errors"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/filters"
)

// ErrSameKey is the error of copying a key onto itself.
var ErrSameKey = errors.New("source and destination objects are the same")

// Kind returns the type of the value at key.
func (tx *Tx) Kind(key []byte) Kind {
	if at := tx.find(key); at.o != nil {
		return at.o.kind
	}
	return None
}

// Bytes says about how much memory a key takes when all of it is there, or 0 if it is missing.
func (tx *Tx) Bytes(key []byte) uint64 {
	if at := tx.find(key); at.o != nil {
		return at.o.bytes()
	}
	return 0
}

// CopyBytes says about how much memory a copy of a key would take.
func (tx *Tx) CopyBytes(key []byte) uint64 {
	if at := tx.find(key); at.o != nil {
		return at.o.copyBytes()
	}
	return 0
}

func (o *object) copyBytes() uint64 {
	if o.storedFields() != nil {
		return o.resident()
	}
	return o.bytes()
}

// Delete removes a key, and reports whether it existed.
func (tx *Tx) Delete(key []byte) bool {
	at := tx.findToWrite(key)
	return tx.delete(at)
}

func (tx *Tx) delete(at *spot) (existed bool) {
	if at.o == nil {
		return false
	}
	tx.touch(at)
	at.dropBody()
	tx.unlink(at)
	tx.log(opDelete, at, nil)
	return true
}

// Rename moves a value and its deadline to another key, and reports whether it
// did: a key that is taken is given up only with replace.
func (tx *Tx) Rename(from, to []byte, replace bool) (bool, error) {
	source, dest := tx.findToWrite(from), tx.find(to)
	switch {
	case source.o == nil:
		return false, ErrNotFound
	case dest.o == source.o, dest.o != nil && !replace:
		return false, nil
	}
	if err := tx.admitMemory(len(to)-len(from), 0); err != nil {
		return false, err
	}
	tx.delete(dest)
	tx.createLike(dest, source.o)
	old := source.o
	tx.unlink(source)
	dest.o.body, old.body = old.body, nil
	tx.changed(source)
	tx.log(opRename, dest, from)
	return true, nil
}

// Copy gives a key of any database a copy of a value and its deadline, and
// reports whether it did: a key that is taken is given up only with replace.
func (tx *Tx) Copy(from []byte, db int, to []byte, replace bool) (copied bool, err error) {
	switch {
	case !validDatabase(db):
		return false, ErrNoDatabase
	case db == tx.db && string(from) == string(to):
		return false, ErrSameKey
	}
	source, dest := tx.findToWrite(from), tx.findIn(new(spot), Write, db, to)
	if source.o == nil || dest.o != nil && !replace {
		return false, nil
	}
	if err := tx.admit(int(source.o.copyBytes())+len(to), len(from)+len(to)); err != nil {
		return false, err
	}
	if err := tx.admitCopy(int64(source.o.valueBytes())); err != nil {
		return false, err
	}
	var clone body
	if source.o.body != nil {
		if clone, err = source.o.body.clone(tx.engine, tx.shelf(source)); err != nil {
			return false, err
		}
	}
	tx.delete(dest)
	if tx.createLike(dest, source.o); clone != nil {
		tx.engine.setBody(dest.o, clone)
	} else if dest.o.kind == Bloom {
		filters.ForgetRefusals(dest.o.small())
	}
	if dest.o.storedFields() != nil {
		tx.noteUnsaved(dest.o, int(min(dest.o.valueBytes(), uint64(tx.engine.tier.budget)))) // The checkpoint has the work of it.
	} else if d := tx.engine.disk; d != nil {
		d.hasten(dest.o.valueBytes()) // The record is short, but replay copies it all again.
	}
	tx.scratch = append(append(tx.scratch[:0], byte(db)), to...)
	tx.changed(dest)
	tx.write(entry{opCopy, tx.db, from, tx.scratch})
	return true, nil
}

// createLike gives a vacant spot all that an object has, but for its body.
func (tx *Tx) createLike(at *spot, model *object) {
	tx.create(at, model.kind, len(model.small()))
	at.o.setSmall(model.small())
	at.o.packedLen = model.packedLen
	tx.schedule(at, model.deadline)
}

// Flush removes every key of a database, in a time that does not depend on how
// many there are. It needs [Session.RunAll].
func (tx *Tx) Flush(db int) {
	tx.require(Write)
	e := tx.engine
	if db != backstage {
		e.notifyFlush(db)
	}
	var spaces []*space // by shard
	for i := range shardCount {
		if s := tx.shard(i); s.spaces[db] != nil {
			if spaces == nil {
				spaces = make([]*space, shardCount)
			}
			spaces[i], s.spaces[db] = s.spaces[db], nil
			e.memory.Add(memory.Data, -spaces[i].weight)
			if views := spaces[i].views; len(views) > 0 {
				views[len(views)-1].hold(spaces[i].weight)
			}
		}
	}
	census := tx.census(db)
	if spaces == nil && census.Keys == 0 {
		return
	}
	e.generations[db]++
	tx.recount.add(db, -census.Keys, -census.Expiring)
	tx.write(entry{op: opFlush, db: db})
	e.background.Go(func() {
		// A checkpoint that is under way may still read them.
		e.checkpointing.Lock()
		defer e.checkpointing.Unlock()
		for i, s := range spaces {
			if s != nil {
				s.letGo(&e.shards[i], func() { s.flushed = true })
			}
		}
	})
}
