package engine

import "math"

// Fields reads a hash or a set, until the session's next operation. A set is a
// hash whose values are empty. The zero value is that of a missing key.
type Fields struct {
	packed    packed
	packedLen uint8
	// Either of these stands in for packed.
	table *fieldTable
	view  *fieldsView
}

type fieldVisitor = func(name, value []byte)

// Fields returns the Hash or the Set at key.
func (tx *Tx) Fields(key []byte, kind Kind) (Fields, error) {
	at := tx.find(key)
	if err := at.mismatch(kind); err != nil {
		return Fields{}, err
	}
	return tx.fields(at), nil
}

// GetFields visits the value of each name in the Hash or the Set at key. It is valid during the visit.
func (tx *Tx) GetFields(key []byte, kind Kind, names [][]byte, visit func(value []byte, found bool)) error {
	at := tx.find(key)
	if err := at.mismatch(kind); err != nil {
		return err
	}
	f := tx.fields(at)
	switch {
	case f.view == nil:
		for i, name := range names {
			tx.prefetchFields(at.o, names, i, 1, false)
			visit(f.Get(name))
		}
	case kind == Set:
		tx.sizes = f.view.sizes(tx.sizes, names, 1)
		for _, size := range tx.sizes {
			visit(nil, size != absent)
		}
	default:
		f.view.values(names, visit)
	}
	return nil
}

func (tx *Tx) fields(at *spot) Fields {
	if t := at.o.storedFields(); t != nil {
		return Fields{view: t.view(tx.shelf(at))}
	}
	return at.o.fields()
}

// fields is for a value that is all in memory. It may be called on nil.
func (o *object) fields() Fields {
	if o == nil {
		return Fields{}
	}
	table, _ := o.body.(*fieldTable)
	return Fields{packed: o.small(), packedLen: o.packedLen, table: table}
}

// Len counts the fields.
func (f Fields) Len() int {
	switch {
	case f.table != nil:
		return f.table.fields.Len()
	case f.view != nil:
		return f.view.count
	}
	return int(f.packedLen)
}

// Get returns a field's value.
func (f Fields) Get(name []byte) (value []byte, found bool) {
	switch {
	case f.table != nil:
		return f.table.get(name)
	case f.view != nil:
		return f.view.get(name)
	}
	at := f.packed.find(name)
	return at.value, at.start < at.end
}

// Scan is [Session.Scan] for fields, whose bytes are valid during the visit. While they
// are few and short, it visits all at once, in the order in which they were added.
func (f Fields) Scan(cursor uint64, count int, visit fieldVisitor) (next uint64) {
	switch from, valid := cursorHash(cursor); {
	case f.table == nil && f.view == nil:
		f.packed.each(visit)
	case !valid:
	case f.table != nil:
		next = warmedPage(&f.table.fields, from, count, warmFields, func(field field) { visit(field.split()) })
	default:
		next = f.view.page(from, count, visit)
	}
	return next >> cursorShift
}

// Each visits every field, as Scan does.
func (f Fields) Each(visit fieldVisitor) { f.Scan(0, math.MaxInt, visit) }

// Keep makes the bytes of a visit valid until the session's next operation.
func (f Fields) Keep(data []byte) []byte {
	if f.view != nil {
		return f.view.keep(data)
	}
	return data
}
