package engine

import (
	"math/rand/v2"
	"slices"

	"github.com/ffkv/ffkv/engine/memory"
)

// HashSet sets fields, given as names and values in turn, in the hash at key,
// which it makes if that is missing. It returns how many are new.
func (tx *Tx) HashSet(key []byte, pairs [][]byte) (added int, err error) {
	if len(pairs)%2 != 0 {
		panic("engine: a field has no value")
	}
	at := tx.findToWrite(key)
	if err = tx.startFields(at, Hash); err == nil {
		err = tx.admitFields(at, pairs, 2)
	}
	if err == nil {
		tx.lookUpSizes(at, opHashSet, pairs, 2)
	}
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		if tx.prefetchFields(at.o, pairs, i, 2, true); tx.putField(at, Hash, pairs[i:i+2], i/2) {
			added++
		}
	}
	tx.logFields(opHashSet, at)
	return added, err
}

// SetAdd adds members to the set at key, which it makes if that is missing. It
// says for each whether it is new.
func (tx *Tx) SetAdd(key []byte, members [][]byte) (added []bool, err error) {
	return tx.changeFields(opSetAdd, key, Set, members)
}

// RemoveFields removes fields from the Hash or the Set at key, and the key with
// its last. It says for each whether it was there.
func (tx *Tx) RemoveFields(key []byte, kind Kind, names [][]byte) (removed []bool, err error) {
	return tx.changeFields(opRemoveFields, key, kind, names)
}

// changeFields adds the names that are missing, or removes those that are there.
func (tx *Tx) changeFields(op opcode, key []byte, kind Kind, names [][]byte) (changed []bool, err error) {
	at := tx.findToWrite(key)
	if err = tx.startFields(at, kind); err == nil && op == opSetAdd {
		err = tx.admitFields(at, names, 1)
	} else if err == nil {
		err = tx.admitRemoval(loggedSize(names))
	}
	if err != nil {
		return nil, err
	}
	tx.lookUpSizes(at, op, names, 1)
	tx.outcomes = slices.Grow(tx.outcomes[:0], len(names))[:len(names)]
	for i, name := range names {
		tx.prefetchFields(at.o, names, i, 1, true)
		found := tx.hasField(at.o, name, i)
		switch tx.outcomes[i] = found == (op == opRemoveFields); {
		case !tx.outcomes[i]:
		case found:
			tx.removeField(at, name, i)
		default:
			tx.putField(at, kind, names[i:i+1], i)
		}
	}
	if t := at.o.storedFields(); t != nil && op == opRemoveFields {
		t.forgetFresh(names)
	}
	tx.logFields(op, at)
	return tx.outcomes, nil
}

// lookUpSizes reads all that a change to stored fields depends on, before its first step: the size of the
// value of every step-th item. Replay need not ask about members, since a record has only those that it changed.
func (tx *Tx) lookUpSizes(at *spot, op opcode, items [][]byte, step int) {
	switch tx.sizes = tx.sizes[:0]; {
	case at.o.storedFields() == nil:
	case !tx.governed && op == opSetAdd:
		tx.assumeSizes(absent, len(items))
	case !tx.governed && at.o.kind == Set:
		tx.assumeSizes(0, len(items))
	default:
		tx.sizes = tx.fields(at).view.sizes(tx.sizes, items, step)
	}
}

func (tx *Tx) assumeSizes(size, count int) {
	for tx.sizes = tx.sizes[:0]; len(tx.sizes) < count; {
		tx.sizes = append(tx.sizes, size)
	}
}

// hasField, putField and removeField take the name's place among those of lookUpSizes.
func (tx *Tx) hasField(o *object, name []byte, place int) (found bool) {
	if t := o.storedFields(); t != nil {
		return t.valueSize(name, tx.sizes[place]) != absent
	}
	_, found = o.fields().Get(name)
	return found
}

// SetPop removes up to count random members of the set at key, and visits each as [Fields.Each] does.
func (tx *Tx) SetPop(key []byte, count int, visit func(member []byte)) error {
	at := tx.findToWrite(key)
	if err := tx.startFields(at, Set); err != nil || at.o == nil {
		return err
	}
	size := at.o.length()
	if count >= size {
		tx.fields(at).Each(func(member, _ []byte) { visit(member) })
		tx.delete(at)
		return nil
	}
	logs := int(at.o.valueBytes())
	if !tx.engine.DiskIsLow() {
		logs = logs / size * count // There is space for members that are longer than most.
	}
	if err := tx.admitRemoval(logs); err != nil {
		return err
	}
	var sample [][]byte
	if t := at.o.storedFields(); t != nil {
		sample = t.pick(count, tx.shelf(at))
		count = len(sample)
		tx.assumeSizes(0, count)
	}
	for i := range count {
		var member []byte
		switch f := at.o.fields(); {
		case sample != nil:
			member = sample[i]
		case f.table != nil:
			member, _ = f.table.fields.Random().split()
		default:
			member = f.packed.nth(rand.IntN(size - i))
		}
		visit(member)
		tx.removeField(at, member, i)
	}
	if sample != nil {
		at.o.storedFields().forgetFresh(sample)
	}
	tx.logFields(opRemoveFields, at)
	return nil
}

// admitFields takes names or, with a step of 2, names and values in turn.
func (tx *Tx) admitFields(at *spot, items [][]byte, step int) error {
	logs := len(at.name) + loggedSize(items)
	grows := keyOverhead + logs + len(items)/step*tableSlotBytes
	if at.o != nil && at.o.storedFields() == nil && !at.inViews() && !tx.engine.memory.Fits(memory.Data, int64(grows)) {
		grows = 0 // It is worth the time to look for what is there already.
		for i := 0; i < len(items); i += step {
			item := items[i : i+step]
			if old, found := at.o.fields().Get(item[0]); !found {
				grows += loggedSize(item) + tableSlotBytes
			} else if step == 2 {
				grows += max(0, len(item[1])-len(old))
			}
		}
	}
	return tx.admit(grows, logs)
}

// startFields starts a change, whose items collect in tx.scratch for logFields.
func (tx *Tx) startFields(at *spot, kind Kind) error {
	tx.scratch, tx.bytesBefore = tx.scratch[:0], at.o.valueBytes()
	return at.mismatch(kind)
}

func (tx *Tx) logFields(op opcode, at *spot) {
	if len(tx.scratch) == 0 {
		return
	}
	at.noteShrinking(tx.bytesBefore)
	if at.o.length() == 0 {
		tx.delete(at)
	} else {
		tx.log(op, at, tx.scratch)
	}
}

// putField takes a name, and for a hash its value.
func (tx *Tx) putField(at *spot, kind Kind, items [][]byte, place int) (added bool) {
	name, value := items[0], []byte(nil)
	if tx.scratch = appendBytes(tx.scratch, name); kind == Hash {
		value = items[1]
		tx.scratch = appendBytes(tx.scratch, value)
	}
	if at.o == nil {
		tx.create(at, kind, min(packedSize(name, value), maxSmall))
	}
	tx.touch(at)
	if t := at.o.storedFields(); t != nil {
		return t.apply(name, fieldChange{field: newField(name, value)}, tx.sizes[place])
	}
	return tx.engine.putField(at.o, name, value)
}

// putField gives a hash or a set a body once it needs one.
func (e *Engine) putField(o *object, name, value []byte) (added bool) {
	f := o.fields()
	if f.table == nil {
		if added, fits := o.putPacked(name, value); fits {
			return added
		}
		f.table = e.newFieldTable()
		f.packed.each(func(name, value []byte) { f.table.put(name, value) })
		e.setBody(o, f.table)
	}
	return f.table.put(name, value)
}

// removeField takes a field that is there.
func (tx *Tx) removeField(at *spot, name []byte, place int) {
	tx.scratch = appendBytes(tx.scratch, name)
	tx.touch(at)
	switch f, t := at.o.fields(), at.o.storedFields(); {
	case t != nil:
		t.apply(name, fieldChange{field: newField(name, nil), removed: true}, tx.sizes[place])
	case f.table != nil:
		f.table.remove(name)
	default:
		found := f.packed.find(name)
		at.o.splice(found.start, found.end, 0)
		at.o.packedLen--
	}
}
