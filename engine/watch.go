package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Change is what a [Watcher] hears.
type Change struct {
	Key string
	// Flushed says that the key went with its whole database.
	Flushed bool
}

// Watcher hears of the next change to each of its keys, expiry included, and
// then watches that key no more. A write that changes nothing is no change.
type Watcher struct {
	engine *Engine
	notify func(Change)

	// mu guards keys, and is taken after a watchList's.
	mu   sync.Mutex
	keys map[keyName]*watchList
}

// watchList is the watchers of a shard's keys.
type watchList struct {
	active atomic.Bool // byKey is not empty
	mu     sync.Mutex
	byKey  map[keyName][]*Watcher
}

// NewWatcher returns a watcher of no keys. notify is called by whoever makes a
// change, with the key locked and before the change is durable, so it must be
// quick and call nothing of the engine. Clear the watcher when it is done.
func (e *Engine) NewWatcher(notify func(Change)) *Watcher { return &Watcher{engine: e, notify: notify} }

// Watched counts the keys of all watchers.
func (e *Engine) Watched() int64 { return e.watched.Load() }

// Add watches a key, and reports whether it was not doing so. The watcher hears
// of any change that a read of the key after this call does not show.
func (w *Watcher) Add(db int, key []byte) (added bool) {
	list := &w.engine.shards[shardIndex(w.engine.seed.hash(key))].watched
	list.mu.Lock()
	defer list.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.keys[keyName{db, string(key)}] != nil {
		return false
	}
	if w.keys == nil {
		w.keys = map[keyName]*watchList{}
	}
	if list.byKey == nil {
		list.byKey = map[keyName][]*Watcher{}
	}
	name := keyName{db, string(key)}
	w.keys[name], list.byKey[name] = list, append(list.byKey[name], w)
	list.active.Store(true)
	w.engine.watched.Add(1)
	return true
}

// Len counts the keys.
func (w *Watcher) Len() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.keys)
}

// Clear stops watching. notify is not called after it.
func (w *Watcher) Clear() {
	w.mu.Lock()
	keys := maps.Clone(w.keys)
	w.mu.Unlock()
	for name, list := range keys {
		list.remove(name, w, nil)
	}
}

// Evict makes room by reporting one of the keys as changed.
func (w *Watcher) Evict() {
	w.mu.Lock()
	for name, list := range w.keys {
		w.mu.Unlock()
		list.remove(name, w, &Change{Key: name.name})
		return
	}
	w.mu.Unlock()
}

// remove ends one watcher's watch of a key, and tells it of a change if there is one.
func (l *watchList) remove(name keyName, w *Watcher, change *Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.byKey[name], w); i >= 0 {
		l.set(name, slices.Delete(l.byKey[name], i, i+1))
		w.forget(name, change)
	}
}

func (l *watchList) set(name keyName, watchers []*Watcher) {
	if len(watchers) > 0 {
		l.byKey[name] = watchers
	} else if delete(l.byKey, name); len(l.byKey) == 0 {
		l.byKey = nil
		l.active.Store(false)
	}
}

func (w *Watcher) forget(name keyName, change *Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.keys, name)
	if w.engine.watched.Add(-1); change != nil {
		w.notify(*change)
	}
}

// fire is called with l.mu held.
func (l *watchList) fire(name keyName, flushed bool) {
	for _, w := range l.byKey[name] {
		w.forget(name, &Change{name.name, flushed})
	}
	l.set(name, nil)
}

func (at *spot) notify() {
	if l := &at.shard.watched; l.active.Load() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.byKey[keyName{at.db, string(at.name)}] != nil {
			l.fire(keyName{at.db, string(at.name)}, false)
		}
	}
}

// notifyFlush comes before a database is emptied.
func (k *keyspace) notifyFlush(s *shard, db int) {
	s.watched.mu.Lock()
	defer s.watched.mu.Unlock()
	for name := range s.watched.byKey {
		if name.db == db && k.peek(db, []byte(name.name)) != nil {
			s.watched.fire(name, true)
		}
	}
}
