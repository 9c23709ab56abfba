package engine

import "github.com/ffkv/ffkv/snapshot/store"

// shelf is where a body has what it does not hold in memory.
type shelf struct {
	store.Space
	source
}

// source reads the store for a Run, or else through a pin. As an interface, it would put every visitor on the heap.
type source struct {
	tx  *Tx
	pin *pin
}

// read panics with a failure if it cannot.
func (s source) read(fn func(*store.Reader) error) {
	if s.tx != nil {
		s.tx.read(fn)
	} else {
		s.pin.read(fn)
	}
}

// borrow comes before so many bytes are read into memory. A transfer may have its one value at a time.
func (s source) borrow(bytes int) {
	if s.tx != nil {
		s.tx.borrow(bytes)
	}
}

// failure unwinds an operation that cannot read a key. It comes before the operation's first change.
type failure struct{ error }

func abortOn(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// catch is deferred, and turns a failure into an error.
func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	default:
		panic(cause)
	}
}

// pin stays at one checkpoint until it is released. It may be nil, for a store with no keys.
type pin struct {
	tier   *tier
	reader *store.Reader
	busy   bool // an export has stopped in the middle of a read
}

// pin may be called with keys locked.
func (e *Engine) pin() *pin {
	if e.tier == nil || e.tier.version.Load().Census == [allDatabases]store.Census{} {
		return nil
	}
	r, err := e.tier.store.Pin()
	abortOn(e.tier.explain(err))
	return &pin{tier: e.tier, reader: r}
}

func (p *pin) read(fn func(*store.Reader) error) {
	r, err := p.reader, error(nil)
	if p.busy {
		r, err = r.Clone()
		abortOn(p.tier.explain(err))
		defer r.Close()
	} else {
		p.busy = true
		defer func() { p.busy = false }()
	}
	abortOn(p.tier.explain(fn(r)))
}

func (p *pin) release() {
	if p != nil && p.reader != nil {
		p.reader.Close()
		p.reader = nil
	}
}

// spaceOf needs a shard, as do the two that follow.
func (e *Engine) spaceOf(db int) store.Space {
	return store.Space{DB: db, Generation: e.generations[db]}
}

func (e *Engine) shelfOf(db int, pinned *pin) shelf { return shelf{e.spaceOf(db), source{pin: pinned}} }
func (tx *Tx) shelf(at *spot) shelf                 { return shelf{tx.engine.spaceOf(at.db), source{tx: tx}} }
