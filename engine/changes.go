package engine

import (
	"bytes"

	"github.com/ffkv/ffkv/snapshot/store"
)

// changes is what the next checkpoint has to write of a space.
type changes struct {
	objects []*object
	// What earlier checkpoints may hold, and is gone.
	names  []goneName
	timers []store.Timer
	bodies []bodyChange
	freed  uint64 // about how many bytes of names, small values and parts
}

// goneName is a key that was removed in an epoch.
type goneName struct {
	name  []byte
	class store.Class
	epoch uint32
}

// CompareName lets a table hold them.
func (g goneName) CompareName(name []byte) int { return bytes.Compare(g.name, name) }

// bodyChange is a delta of a body or, without one, the end of a body of some size.
type bodyChange struct {
	store.Body
	size  uint64
	delta delta
}

// frozenObject is an object as it was at a cut. Its key has no hash yet.
type frozenObject struct {
	key   store.Key
	delta delta // if it has a body
}

func (c *changes) empty() bool { return len(c.objects)+len(c.names)+len(c.bodies) == 0 }

// add comes before an object's first change in an epoch. If a checkpoint has
// yet to read the object, it sets aside what that needs.
func (c *changes) add(o *object, epoch uint32) {
	if o.epoch != 0 {
		o.frozen = new(o.freeze(new([]byte)))
	}
	o.epoch, o.place = epoch, uint32(len(c.objects))
	c.objects = append(c.objects, o)
}

// forget takes back an object that was added, and is now removed.
func (c *changes) forget(o *object) {
	last := len(c.objects) - 1
	c.objects[o.place], c.objects[last].place = c.objects[last], o.place
	c.objects[last] = nil
	c.objects = c.objects[:last]
}

// forgetName is for a key that is stored, and is removed or changes its class.
func (c *changes) forgetName(o *object, epoch uint32) goneName {
	gone := goneName{bytes.Clone(o.name()), o.kind.class(), epoch}
	c.names, c.freed, o.marks = append(c.names, gone), c.freed+uint64(len(o.data))+tableSlotBytes, o.marks&^stored
	return gone
}

// forgetTimer comes before a key's deadline changes.
func (c *changes) forgetTimer(o *object) {
	if o.deadline != Never && o.is(stored) && !o.is(retimed) && !o.kind.isFilter() {
		c.timers = append(c.timers, store.Timer{Deadline: int64(o.deadline), Name: bytes.Clone(o.name())})
	}
	o.marks |= retimed
}

func (c *changes) forgetBody(o *object) {
	if identity := o.body.identity(); identity.stored {
		c.bodies = append(c.bodies, bodyChange{Class: o.kind.class(), ID: identity.id, size: o.body.bytes()})
	}
}

// putBack adds the changes of a checkpoint that failed after it took them.
func (c *changes) putBack(lost changes, epoch uint32) {
	for _, o := range lost.objects {
		if o.kind != None && o.epoch != epoch {
			c.add(o, epoch)
		}
	}
	c.names, c.timers = append(c.names, lost.names...), append(c.timers, lost.timers...)
	c.bodies, c.freed = append(c.bodies, lost.bodies...), c.freed+lost.freed
}

// freeze copies a small value to the end of values.
func (o *object) freeze(values *[]byte) frozenObject {
	*values = append(*values, o.small()...)
	f := frozenObject{key: store.Key{Class: o.kind.class(), Name: o.name(), Kind: uint8(o.kind), Deadline: int64(o.deadline), Small: (*values)[len(*values)-len(o.small()):]}}
	if o.body != nil {
		identity := o.body.identity()
		identity.stored, f.key.Body, f.delta = true, identity.id, o.body.freeze()
		if !o.kind.isFilter() {
			f.key.Length, f.key.Size = o.body.length(), o.body.bytes()
		}
	}
	o.epoch, o.marks = 0, stored
	return f
}

// take returns an object of the last cut as it was then.
func (o *object) take(values *[]byte) frozenObject {
	if f := o.frozen; f != nil {
		o.frozen = nil
		return *f
	}
	return o.freeze(values)
}
