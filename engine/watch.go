package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ffkv/ffkv/engine/memory"
)

// Change is what a [Watcher] hears.
type Change struct {
	Key string
	// Flushed, in place of a key, says that a database was emptied.
	Flushed bool
}

// Watcher hears of the next change to each of its keys, expiry included, and
// then watches that key no more. A write that changes nothing is no change.
type Watcher struct {
	engine *Engine
	notify func(Change)
	// EveryFlush, if set before the first Add, makes any flush one Change for all
	// the keys, which stay watched. Otherwise a flush is a change to each key of
	// its database, and takes time for each that is watched.
	EveryFlush bool

	// mu guards keys, and is taken after a watchList's.
	mu   sync.Mutex
	keys map[KeyName]watch
}

type watch struct {
	*watchList
	vacant bool // the key is known to be missing, as it stays until the watch ends
}

// watchList is the watchers of a shard's keys.
type watchList struct {
	active atomic.Bool // byKey is not empty
	mu     sync.Mutex
	byKey  map[KeyName][]*Watcher
}

// watchers is those that have keys. Its mu is taken after a Watcher's.
type watchers struct {
	mu     sync.Mutex
	active map[*Watcher]bool
	keys   atomic.Int64
	bytes  atomic.Int64
}

// WatchBytes is about how much memory it takes to watch a key.
func WatchBytes(key []byte) int { return watchOverhead + len(key) }

const watchOverhead = 200

// countWatched takes a sign of 1 or -1.
func (e *Engine) countWatched(name KeyName, sign int64) {
	bytes := sign * int64(watchOverhead+len(name.Name))
	e.watchers.keys.Add(sign)
	e.watchers.bytes.Add(bytes)
	e.memory.Add(memory.Data, bytes)
}

func (ws *watchers) setActive(w *Watcher, active bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if delete(ws.active, w); active {
		ws.active[w] = true
	}
}

// NewWatcher returns a watcher of no keys. notify is called by whoever makes a
// change, with the key locked and before the change is durable, so it must be
// quick and call nothing of the engine. Clear the watcher when it is done.
func (e *Engine) NewWatcher(notify func(Change)) *Watcher { return &Watcher{engine: e, notify: notify} }

// Watched counts the keys of all watchers, and their memory.
func (e *Engine) Watched() (keys, bytes int64) {
	return e.watchers.keys.Load(), e.watchers.bytes.Load()
}

// Add watches a key, and reports whether it was not doing so. The watcher hears
// of any change that a read of the key after this call does not show.
func (w *Watcher) Add(db int, key []byte) (added bool) { return w.add(db, key, false) }

// Watch is [Watcher.Add] for a declared key. If that is missing or has expired, a flush is no change to it.
func (tx *Tx) Watch(w *Watcher, key []byte) (added bool) {
	return w.add(tx.db, key, tx.Kind(key) == None)
}

func (w *Watcher) add(db int, key []byte, vacant bool) (added bool) {
	list := &w.engine.shards[shardIndex(w.engine.seed.hash(key))].watched
	list.mu.Lock()
	defer list.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, found := w.keys[KeyName{db, string(key)}]; found {
		return false
	}
	if w.keys == nil {
		w.keys = map[KeyName]watch{}
		w.engine.watchers.setActive(w, true)
	}
	if list.byKey == nil {
		list.byKey = map[KeyName][]*Watcher{}
	}
	name := KeyName{db, string(key)}
	w.keys[name], list.byKey[name] = watch{list, vacant}, append(list.byKey[name], w)
	list.active.Store(true)
	w.engine.countWatched(name, 1)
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
	for name, list := range w.snapshot() {
		list.remove(name, w, nil)
	}
}

func (w *Watcher) snapshot() map[KeyName]watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.keys)
}

// Evict makes room by reporting one of the keys as changed.
func (w *Watcher) Evict() {
	w.mu.Lock()
	for name, list := range w.keys {
		w.mu.Unlock()
		list.remove(name, w, &Change{Key: name.Name})
		return
	}
	w.mu.Unlock()
}

// remove ends one watcher's watch of a key, and tells it of a change if there is one.
func (l *watchList) remove(name KeyName, w *Watcher, change *Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.byKey[name], w); i >= 0 {
		l.set(name, slices.Delete(l.byKey[name], i, i+1))
		w.forget(name, change)
	}
}

func (l *watchList) set(name KeyName, watchers []*Watcher) {
	if len(watchers) > 0 {
		l.byKey[name] = watchers
	} else if delete(l.byKey, name); len(l.byKey) == 0 {
		l.byKey = nil
		l.active.Store(false)
	}
}

func (w *Watcher) forget(name KeyName, change *Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.keys, name); len(w.keys) == 0 {
		w.keys = nil
		w.engine.watchers.setActive(w, false)
	}
	if w.engine.countWatched(name, -1); change != nil {
		w.notify(*change)
	}
}

func (at *spot) notify() {
	l := &at.shard.watched
	if !l.active.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if watchers := l.byKey[KeyName{at.db, string(at.name)}]; watchers != nil {
		name := KeyName{at.db, string(at.name)}
		for _, w := range watchers {
			w.forget(name, &Change{Key: name.Name})
		}
		l.set(name, nil)
	}
}

// notifyFlush is called with every key locked, before a database is emptied.
func (e *Engine) notifyFlush(db int) {
	e.watchers.mu.Lock()
	active := slices.Collect(maps.Keys(e.watchers.active))
	e.watchers.mu.Unlock()
	for _, w := range active {
		if w.EveryFlush {
			w.notifyFlush()
			continue
		}
		for name, list := range w.snapshot() {
			if name.DB == db && !list.vacant {
				list.remove(name, w, &Change{Key: name.Name})
			}
		}
	}
}

func (w *Watcher) notifyFlush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.keys != nil { // It may have been cleared meanwhile.
		w.notify(Change{Flushed: true})
	}
}
