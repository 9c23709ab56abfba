package engine

import "github.com/ffkv/ffkv/snapshot/store"

// These are the steps that every change to a key is made of. They log nothing.

// create gives a vacant spot a key, with room for a small value.
func (tx *Tx) create(at *spot, kind Kind, room int) { tx.place(at, newObject(at.name, kind, room)) }

// place gives a vacant spot an object of its name, which has no deadline.
func (tx *Tx) place(at *spot, o *object) {
	at.o = o
	tx.insert(at)
	tx.recount.add(at.db, 1, 0)
	tx.touch(at)
}

// insert puts the spot's object into its table.
func (tx *Tx) insert(at *spot) {
	if at.space() == nil {
		at.shard.spaces[at.db] = new(space)
	}
	if at.space().keys.Len() == 0 {
		tx.engine.occupied[at.db].set(shardIndex(tx.engine.seed.hash(at.name)))
	}
	at.space().keys.Put(at.hash, at.name, at.o)
	for _, view := range at.space().views {
		view.exclude(at)
	}
}

// touch comes before every change to a key.
func (tx *Tx) touch(at *spot) {
	if at.o.is(fetched) {
		tx.keepFetched(at)
	}
	s := at.space()
	for _, view := range s.views {
		view.preserve(at.hash, at.o)
	}
	if at.o.epoch != tx.engine.epoch {
		s.changes.add(at.o, tx.engine.epoch)
		if at.o.weighed > 0 { // Otherwise weigh counts all of it.
			tx.noteUnsaved(at.o, keyOverhead+len(at.o.data))
		}
	}
}

// unlink removes a key, and leaves its value to the caller.
func (tx *Tx) unlink(at *spot) {
	tx.touch(at)
	tx.schedule(at, Never)
	if tx.engine.epoch != 0 {
		at.space().changes.forget(at.o)
	}
	tx.forgetName(at)
	for _, view := range at.space().views {
		view.forget(at.o)
	}
	at.space().keys.Delete(at.hash, at.name)
	tx.recount.add(at.db, -1, 0)
	at.o.kind = None
	tx.weigh(at.space(), at.o)
	at.o = nil
}

// forgetName has the store's entry for a key that has been touched deleted, if there is one.
func (tx *Tx) forgetName(at *spot) {
	if !at.o.is(stored) {
		return
	}
	gone := at.space().changes.forgetName(at.o, tx.engine.epoch)
	if tx.engine.tier != nil && gone.class == store.Exact {
		at.space().gone.Put(at.hash, gone.name, gone)
		tx.noteUnsaved(at.o, keyOverhead+len(gone.name))
	}
}

// changed comes after every change to a key.
func (tx *Tx) changed(at *spot) {
	if at.notify(); at.o != nil {
		tx.weigh(at.space(), at.o)
	}
}

// noteShrinking comes after a change to a value that had so many bytes.
func (at *spot) noteShrinking(before uint64) {
	at.space().changes.freed += before - min(before, at.o.valueBytes())
}

// dropBody frees the body of a key that has been touched, if it has one.
func (at *spot) dropBody() {
	if b := at.o.body; b != nil {
		for _, view := range at.space().views {
			view.inherit(at.o)
		}
		at.space().changes.forgetBody(at.o)
		b.release()
		at.o.body = nil
	}
}

// setBody gives an object that has no body a new one. If it is a key, it has been touched.
func (e *Engine) setBody(o *object, b body) {
	o.setSmall(nil)
	*b.identity(), o.body = bodyIdentity{id: e.nextID.Add(1) - 1}, b
}
