package engine

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ffkv/ffkv/engine/memory"
)

// Fields reads a hash or a set, until the session's next operation. A set is a
// hash whose values are empty. The zero value is that of a missing key.
type Fields struct {
	packed    packed
	packedLen uint8
	table     *fieldTable // instead of packed
}

// fieldVisitor may use the slices only until the session's next operation.
type fieldVisitor = func(name, value []byte)

// Fields returns the Hash or the Set at key.
func (tx *Tx) Fields(key []byte, kind Kind) (Fields, error) {
	at := tx.find(key)
	if err := at.mismatch(kind); err != nil {
		return Fields{}, err
	}
	return at.o.fields(), nil
}

// GetFields visits the value of each name in the Hash or the Set at key.
func (tx *Tx) GetFields(key []byte, kind Kind, names [][]byte, visit func(value []byte, found bool)) error {
	at := tx.find(key)
	err := at.mismatch(kind)
	for i := 0; i < len(names) && err == nil; i++ {
		tx.prefetchFields(at.o, names, i, 1, false)
		visit(at.o.fields().Get(names[i]))
	}
	return err
}

// fields may be called on nil.
func (o *object) fields() Fields {
	if o == nil {
		return Fields{}
	}
	table, _ := o.body.(*fieldTable)
	return Fields{o.small(), o.packedLen, table}
}

// Len counts the fields.
func (f Fields) Len() int {
	if f.table != nil {
		return f.table.fields.Len()
	}
	return int(f.packedLen)
}

// Get returns a field's value.
func (f Fields) Get(name []byte) (value []byte, found bool) {
	if f.table != nil {
		return f.table.get(name)
	}
	at := f.packed.find(name)
	return at.value, at.start < at.end
}

// Scan is [Session.Scan] for fields. While they are few and short, it visits
// all at once, in the order in which they were added.
func (f Fields) Scan(cursor uint64, count int, visit fieldVisitor) (next uint64) {
	if f.table == nil {
		f.packed.each(visit)
	} else if from, valid := cursorHash(cursor); valid {
		next = warmedPage(&f.table.fields, from, count, warmFields, func(field field) { visit(field.split()) })
	}
	return next >> cursorShift
}

// Each visits every field.
func (f Fields) Each(visit fieldVisitor) { f.Scan(0, math.MaxInt, visit) }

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
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		if tx.prefetchFields(at.o, pairs, i, 2, true); tx.putField(at, Hash, pairs[i:i+2]) {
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
	tx.outcomes = slices.Grow(tx.outcomes[:0], len(names))[:len(names)]
	for i, name := range names {
		tx.prefetchFields(at.o, names, i, 1, true)
		_, found := at.o.fields().Get(name)
		switch tx.outcomes[i] = found == (op == opRemoveFields); {
		case !tx.outcomes[i]:
		case found:
			tx.removeField(at, name)
		default:
			tx.putField(at, kind, names[i:i+1])
		}
	}
	tx.logFields(op, at)
	return tx.outcomes, nil
}

// SetPop removes and visits up to count random members of the set at key.
func (tx *Tx) SetPop(key []byte, count int, visit func(member []byte)) error {
	at := tx.findToWrite(key)
	if err := tx.startFields(at, Set); err != nil || at.o == nil {
		return err
	}
	size := at.o.fields().Len()
	if count >= size {
		at.o.fields().Each(func(member, _ []byte) { visit(member) })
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
	for ; count > 0; count, size = count-1, size-1 {
		var member []byte
		if f := at.o.fields(); f.table != nil {
			member, _ = f.table.fields.Random().split()
		} else {
			member = f.packed.nth(rand.IntN(size))
		}
		visit(member)
		tx.removeField(at, member)
	}
	tx.logFields(opRemoveFields, at)
	return nil
}

// admitFields takes names or, with a step of 2, names and values in turn.
func (tx *Tx) admitFields(at *spot, items [][]byte, step int) error {
	logs := len(at.name) + loggedSize(items)
	grows := keyOverhead + logs + len(items)/step*tableSlotBytes
	if at.o != nil && len(at.space().views) == 0 && !tx.engine.memory.Fits(memory.Data, int64(grows)) {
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
	if at.o.fields().Len() == 0 {
		tx.delete(at)
	} else {
		tx.log(op, at, tx.scratch)
	}
}

// putField takes a name, and for a hash its value.
func (tx *Tx) putField(at *spot, kind Kind, items [][]byte) (added bool) {
	name, value := items[0], []byte(nil)
	if tx.scratch = appendBytes(tx.scratch, name); kind == Hash {
		value = items[1]
		tx.scratch = appendBytes(tx.scratch, value)
	}
	if at.o == nil {
		tx.create(at, kind, min(packedSize(name, value), maxSmall))
	}
	tx.touch(at)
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
func (tx *Tx) removeField(at *spot, name []byte) {
	tx.scratch = appendBytes(tx.scratch, name)
	tx.touch(at)
	if f := at.o.fields(); f.table != nil {
		f.table.remove(name)
	} else {
		found := f.packed.find(name)
		at.o.splice(found.start, found.end, 0)
		at.o.packedLen--
	}
}
