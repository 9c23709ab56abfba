package engine

import (
	"math"
	"slices"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/snapshot/store"
)

// snapshot is the keyspace at one point in time, read once. Taking it copies
// nothing: a writer sets a key's image aside if it gets there before the reader.
type snapshot struct {
	taken Time
	keys  int
	views []*spaceView // that are yet to be read
	ready []image

	// These are for hybrid storage. The first store view has been read up to from.
	pinned     *pin
	storeViews []*storeView
	from       uint64
}

// spaceView is a snapshot's part of a space. The shard's lock guards from, aside and held.
type spaceView struct {
	shard *shard
	space *space
	shelf shelf
	match func(name []byte) bool

	from uint64 // the keys of lower hashes have been read
	// aside has the keys that were changed before they were read, and nil for those that are newer.
	aside map[*object]*asideImage

	memory *memory.Gauge
	held   int64 // what only the view keeps of the keys
}

type asideImage struct {
	image
	inherited bool // the key has let go of the body that it had
}

// snapshot needs [Session.RunAll] with Freeze.
func (tx *Tx) snapshot(opts ExportOptions) *snapshot {
	s := &snapshot{taken: tx.Now(), pinned: tx.engine.pin()}
	for db := range Databases {
		if opts.DB != nil && *opts.DB != db {
			continue
		}
		for i := range shardCount {
			if space := tx.shard(i).spaces[db]; space != nil && space.keys.Len() > 0 {
				view := &spaceView{shard: tx.shard(i), space: space, shelf: tx.engine.shelfOf(db, s.pinned), match: opts.Match, memory: tx.engine.memory}
				s.views, space.views = append(s.views, view), append(space.views, view)
			}
		}
		if view := tx.viewStore(db, s.pinned, opts.Match); view != nil {
			s.storeViews = append(s.storeViews, view)
		}
		s.keys += int(tx.census(db).Keys)
	}
	return s
}

// wants reports whether the reader has yet to get an object as it is.
func (v *spaceView) wants(o *object) bool {
	_, settled := v.aside[o]
	return !settled && v.matches(o)
}

func (v *spaceView) matches(o *object) bool { return v.match == nil || v.match(o.name()) }

func (v *spaceView) setAside(o *object, m *asideImage) {
	if v.aside == nil {
		v.aside = map[*object]*asideImage{}
	}
	v.aside[o] = m
}

// preserve comes before a change to a key.
func (v *spaceView) preserve(hash uint64, o *object) {
	if hash >= v.from && v.wants(o) {
		v.setAside(o, &asideImage{image: o.image(v.shelf)})
		v.hold(int64(keyOverhead + len(o.data)))
	}
}

// inherit comes before a key that has been touched loses its body, which its image may share.
func (v *spaceView) inherit(o *object) {
	if m := v.aside[o]; m != nil && !m.inherited {
		m.inherited = true
		v.hold(int64(o.weight()))
	}
}

func (v *spaceView) hold(bytes int64) {
	v.held += bytes
	v.memory.Add(memory.Data, bytes)
}

// exclude is for a key that has just been made.
func (v *spaceView) exclude(at *spot) {
	if at.hash >= v.from {
		v.setAside(at.o, nil)
	}
}

// forget is for a key that is removed. It keeps short-lived keys from piling up.
func (v *spaceView) forget(o *object) {
	if v.aside[o] == nil {
		delete(v.aside, o)
	}
}

// read appends the images of some more keys, and reports whether they are the last.
func (v *spaceView) read(images []image) (_ []image, done bool) {
	v.space.letGo(v.shard, func() {
		v.from = warmedPage(&v.space.keys, v.from, objectsPerLock, warmObjects, func(o *object) {
			if v.wants(o) {
				images = append(images, o.image(v.shelf))
			}
		})
		if done = v.from == 0; done {
			v.detach()
		}
	})
	if done {
		images = v.takeAside(images)
	}
	return images, done
}

func (v *spaceView) detach() {
	v.space.views = slices.DeleteFunc(v.space.views, func(other *spaceView) bool { return other == v })
}

func (v *spaceView) takeAside(images []image) []image {
	for _, m := range v.aside {
		if m != nil {
			images = append(images, m.image)
		}
	}
	v.aside = nil
	v.hold(-v.held)
	return images
}

// next returns a key, whose value the caller releases.
func (s *snapshot) next() (m image, found bool) {
	for len(s.ready) == 0 {
		switch done := false; {
		case len(s.views) > 0:
			if s.ready, done = s.views[0].read(s.ready); done {
				s.views[0], s.views = nil, s.views[1:]
			}
		case len(s.storeViews) > 0:
			if s.ready, s.from = s.storeViews[0].images(s.ready, s.from); s.from == 0 {
				s.storeViews[0], s.storeViews = nil, s.storeViews[1:]
			}
		default:
			return m, false
		}
	}
	last := len(s.ready) - 1
	m, s.ready[last], s.ready = s.ready[last], image{}, s.ready[:last]
	return m, true
}

// size is about how many bytes the keys that are yet to be read take in a backup.
func (s *snapshot) size() (total uint64) {
	count := func(kind Kind, name []byte, value, length uint64, isBody bool) {
		const perKey = 13
		if total += perKey + uint64(len(name)) + value; isBody && (kind == Hash || kind == Set) {
			total -= min(value, length*tableSlotBytes)
		}
	}
	for _, v := range s.views {
		for from, more := v.from, true; more; more = from != 0 {
			v.shard.mu.RLock()
			from = warmedPage(&v.space.keys, from, objectsPerLock, warmObjects, func(o *object) {
				if v.matches(o) {
					count(o.kind, o.name(), o.valueBytes(), uint64(o.length()), o.body != nil)
				}
			})
			v.shard.mu.RUnlock()
		}
	}
	from := s.from
	for _, v := range s.storeViews {
		from = v.page(from, math.MaxInt, func(k store.Key) { count(Kind(k.Kind), k.Name, k.Size+uint64(len(k.Small)), k.Length, k.Body != 0) })
	}
	return total
}

func (s *snapshot) release() {
	for _, v := range s.views {
		v.space.letGo(v.shard, v.detach)
		s.ready = v.takeAside(s.ready)
	}
	for _, m := range s.ready {
		m.value.release()
	}
	s.pinned.release()
	s.views, s.storeViews, s.ready = nil, nil, nil
}
