package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/store"
)

// restorer fills an empty keyspace from a checkpoint. It is a [store.Loader].
type restorer struct {
	tx      *Tx                   // the applier's
	mark    *store.Mark           // nil if there is no checkpoint
	waiting map[uint64]storedBody // for their parts
	exact   int64                 // the least memory that the strings, hashes and sets take

	filling storedBody // whose parts are coming
	addPart func(part, value []byte) error
}

type storedBody struct {
	*object
	wanted uint64 // its length
}

func newRestorer(tx *Tx) *restorer { return &restorer{tx: tx, waiting: map[uint64]storedBody{}} }

func (r *restorer) Mark(mark store.Mark) {
	r.mark, r.tx.engine.seed, r.tx.engine.generations = &mark, hashSeed(mark.Seed), mark.Generations
	r.tx.engine.cutID = mark.NextID
	r.tx.engine.nextID.Store(mark.NextID)
}

// storedObject checks a key, and leaves its deadline and its body to the caller.
func storedObject(k store.Key) (*object, error) {
	kind := Kind(k.Kind)
	o, sound := newObject(k.Name, kind, len(k.Small)), kind.class() == k.Class
	switch o.setSmall(k.Small); {
	case !sound:
	case kind == Bloom && k.Body == 0:
		if sound = filters.CheckPacked(k.Small) == nil; sound {
			filters.ForgetRefusals(o.small())
		}
	case kind.isFilter():
		sound = k.Body != 0
	case kind == String:
		sound = k.Length <= MaxStringBytes
	case kind != Hash && kind != Set:
		sound = false
	case k.Body == 0:
		o.packedLen, sound = packed(k.Small).count()
	default:
		sound = k.Length > 0
	}
	if !sound {
		return nil, store.ErrMalformed
	}
	return o, nil
}

func (r *restorer) Key(db int, k store.Key) error {
	e, at := r.tx.engine, new(spot)
	o, err := storedObject(k)
	if e.locate(at, db, k.Hash, k.Name); err != nil || at.o != nil || k.Hash != e.seed.hash(k.Name) || r.waiting[k.Body].object != nil {
		return store.ErrMalformed
	}
	r.tx.place(at, o)
	r.tx.schedule(at, Time(k.Deadline))
	if o.marks = stored; k.Body != 0 {
		r.waiting[k.Body] = storedBody{o, k.Length}
	}
	if k.Class == store.Exact {
		r.exact += int64(keyOverhead + len(o.data))
	}
	return r.checkRoom()
}

// checkRoom refuses only what a server with the same limit could not have held.
func (r *restorer) checkRoom() error {
	if e := r.tx.engine; !e.memory.CanHold(r.exact) {
		return fmt.Errorf("%w: it takes more than max_memory of %s; use --storage hybrid, which leaves strings, hashes and sets on disk, or raise max_memory",
			ErrDoesNotFit, humanize.IBytes(e.opts.MaxMemory))
	}
	return nil
}

func (r *restorer) Part(id uint64, part, value []byte) error {
	if next := r.waiting[id]; next.object != nil {
		if err := r.checkFilled(); err != nil {
			return err
		}
		delete(r.waiting, id)
		empty := r.tx.engine.emptyBody(next.kind)
		*empty.identity(), next.body, r.filling, r.addPart = bodyIdentity{id, true}, empty, next, empty.loader()
	} else if r.filling.object == nil || id != r.filling.body.identity().id || len(part) == 0 { // The empty part sorts first.
		return store.ErrMalformed
	}
	if kind := r.filling.kind; kind == String {
		r.exact += int64(len(value))
	} else if !kind.isFilter() {
		r.exact += int64(len(part) - 8 + len(value) + tableSlotBytes)
	}
	if err := r.addPart(part, value); err != nil {
		return err
	}
	return r.checkRoom()
}

// checkFilled looks for what no single part shows, and would make an operation panic or hang.
func (r *restorer) checkFilled() error {
	switch o := r.filling; {
	case o.object == nil:
		return nil
	case o.kind.isFilter() && Kind(o.filter().Kind()) == o.kind:
		return filters.CheckRepeats(o.filter())
	case o.kind.isFilter() || o.body.length() != o.wanted:
		return store.ErrMalformed
	}
	return nil
}

func (r *restorer) Finish() error {
	if len(r.waiting) > 0 || r.mark != nil && r.mark.NextID == 0 {
		return store.ErrMalformed
	}
	return r.checkFilled()
}

// attach loads only the filters, and makes the store the tier of the rest.
func (r *restorer) attach(opts store.Options) error {
	s, err := store.Attach(opts, r)
	if err != nil {
		return errors.Join(err, s.Close())
	}
	e := r.tx.engine
	e.tier = e.newTier(s, *cmp.Or(r.mark, new(store.Mark)))
	r.tx.recount = recount{}
	for db, census := range e.tier.version.Load().Census {
		r.tx.recount.add(db, census.Keys, census.Expiring)
	}
	return nil
}
