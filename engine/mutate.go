package engine

// These are the steps that every change to a key is made of. They log nothing.

// create gives a vacant spot a key, with room for a small value.
func (tx *Tx) create(at *spot, kind Kind, room int) {
	if at.space() == nil {
		at.shard.spaces[at.db] = new(space)
	}
	at.o = newObject(at.name, kind, room)
	at.space().keys.Put(at.hash, at.name, at.o)
	tx.recount.add(at.db, 1, 0)
	tx.touch(at)
}

// touch comes before every change to a key.
func (tx *Tx) touch(at *spot) {
	if at.o.epoch != tx.engine.epoch {
		at.space().changes.add(at.o, tx.engine.epoch)
	}
}

// unlink removes a key, and leaves its value to the caller.
func (tx *Tx) unlink(at *spot) {
	tx.touch(at)
	tx.schedule(at, Never)
	if tx.engine.epoch != 0 {
		at.space().changes.forget(at.o)
	}
	at.space().keys.Delete(at.hash, at.name)
	tx.recount.add(at.db, -1, 0)
	at.o.kind, at.o = None, nil
}

// noteShrinking comes after a change to a value that had so many bytes.
func (at *spot) noteShrinking(before uint64) {
	at.space().changes.freed += before - min(before, at.o.valueBytes())
}

// dropBody frees the body of a key that has been touched, if it has one.
func (at *spot) dropBody() {
	if b := at.o.body; b != nil {
		at.space().changes.forgetBody(b)
		b.release()
		at.o.body = nil
	}
}

// setBody gives a key that has been touched, and has no body, a new one.
func (tx *Tx) setBody(at *spot, b body) {
	at.o.setSmall(nil)
	*b.identity(), at.o.body = bodyIdentity{id: tx.engine.nextID.Add(1) - 1}, b
}
