package engine

import "github.com/ffkv/ffkv/snapshot/store"

// restorer fills an empty keyspace from a checkpoint. It is a [store.Loader].
type restorer struct {
	engine  *Engine
	mark    *store.Mark        // nil if there is no checkpoint
	waiting map[uint64]*object // for their bodies

	id      uint64
	addPart func(part, value []byte) error
}

func (r *restorer) Mark(mark store.Mark) {
	r.mark, r.engine.seed, r.engine.generations = &mark, hashSeed(mark.Seed), mark.Generations
	r.engine.nextID.Store(mark.NextID)
}

func (r *restorer) Key(db int, k store.Key) error {
	e, kind := r.engine, Kind(k.Kind)
	if k.Hash != e.seed.hash(k.Name) || r.waiting[k.Body] != nil || k.Body == 0 && kind != String && kind != Hash && kind != Set {
		return store.ErrMalformed
	}
	var at spot
	e.locate(&at, db, k.Hash, k.Name)
	e.create(&at, kind, len(k.Small))
	at.o.setSmall(k.Small)
	at.setDeadline(Time(k.Deadline))
	if at.o.stored = true; k.Body != 0 {
		r.waiting[k.Body] = at.o
	}
	return nil
}

func (r *restorer) Part(id uint64, part, value []byte) error {
	if o := r.waiting[id]; o != nil {
		if o.body = r.engine.emptyBody(o.kind); o.body == nil {
			return store.ErrMalformed
		}
		delete(r.waiting, id)
		*o.body.identity(), r.id, r.addPart = bodyIdentity{id, true}, id, o.body.loader()
	}
	if id != r.id || r.addPart == nil {
		return store.ErrMalformed
	}
	return r.addPart(part, value)
}

func (r *restorer) Finish() error {
	if len(r.waiting) > 0 {
		return store.ErrMalformed
	}
	return nil
}
