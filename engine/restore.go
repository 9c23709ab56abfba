package engine

import (
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/store"
)

// restorer fills an empty keyspace from a checkpoint. It is a [store.Loader].
type restorer struct {
	tx      *Tx                // the applier's
	mark    *store.Mark        // nil if there is no checkpoint
	waiting map[uint64]*object // for their bodies

	filling *object // whose parts are coming
	addPart func(part, value []byte) error
}

func newRestorer(tx *Tx) *restorer { return &restorer{tx: tx, waiting: map[uint64]*object{}} }

func (r *restorer) Mark(mark store.Mark) {
	r.mark, r.tx.engine.seed, r.tx.engine.generations = &mark, hashSeed(mark.Seed), mark.Generations
	r.tx.engine.nextID.Store(mark.NextID)
}

func (r *restorer) Key(db int, k store.Key) error {
	e, kind := r.tx.engine, Kind(k.Kind)
	fields, sound := uint8(0), k.Body != 0 || kind == String
	if !sound && (kind == Hash || kind == Set) {
		fields, sound = packed(k.Small).count()
	}
	at := new(spot)
	if e.locate(at, db, k.Hash, k.Name); !sound || at.o != nil || k.Hash != e.seed.hash(k.Name) || r.waiting[k.Body] != nil {
		return store.ErrMalformed
	}
	r.tx.create(at, kind, len(k.Small))
	at.o.setSmall(k.Small)
	r.tx.schedule(at, Time(k.Deadline))
	if at.o.packedLen, at.o.stored = fields, true; k.Body != 0 {
		r.waiting[k.Body] = at.o
	}
	return nil
}

func (r *restorer) Part(id uint64, part, value []byte) error {
	if o := r.waiting[id]; o != nil {
		if err := r.checkFilled(); err != nil {
			return err
		}
		if o.body = r.tx.engine.emptyBody(o.kind); o.body == nil {
			return store.ErrMalformed
		}
		delete(r.waiting, id)
		*o.body.identity(), r.filling, r.addPart = bodyIdentity{id, true}, o, o.body.loader()
	} else if r.filling == nil || id != r.filling.body.identity().id || len(part) == 0 { // The empty part sorts first.
		return store.ErrMalformed
	}
	return r.addPart(part, value)
}

// checkFilled looks for what no single part shows, and would make an operation panic or hang.
func (r *restorer) checkFilled() error {
	switch o := r.filling; {
	case o == nil || o.kind != Bloom && o.kind != Cuckoo:
		return nil
	case Kind(o.filter().Kind()) != o.kind:
		return store.ErrMalformed
	default:
		return filters.CheckRepeats(o.filter())
	}
}

func (r *restorer) Finish() error {
	if len(r.waiting) > 0 || r.mark != nil && r.mark.NextID == 0 {
		return store.ErrMalformed
	}
	return r.checkFilled()
}
