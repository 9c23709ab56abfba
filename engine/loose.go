package engine

import (
	"fmt"

	"github.com/ffkv/ffkv/snapshot/backup"
)

// looseKey is a key on its way in, which nothing else can see.
type looseKey struct {
	o        *object // nil once the keyspace has it
	db       int
	deadline Time
	digest   uint64
	spilled  *spilled // stands in for the value, if that was too large to hold
}

type looseKeys []looseKey

func newLooseKey(db int, o *object, deadline Time) looseKey {
	value := o.looseValue()
	defer value.release()
	return looseKey{o: o, db: db, deadline: deadline, digest: value.digest()}
}

// spiller takes the fields of a hash or a set in pieces of about so many bytes, once it has that many.
type spiller struct {
	pieceBytes uint64
	// take counts the fields that no earlier piece of the value had.
	take func(to *spilled, kind Kind, piece Fields) (added int, err error)
}

// spilled is the pieces of a value so far.
type spilled struct {
	name                  []byte // for the spiller
	length, bytes, digest uint64
}

func (k looseKey) name() KeyName { return KeyName{k.db, string(k.o.name())} }

func (keys looseKeys) names() [][]byte {
	names := make([][]byte, len(keys))
	for i, k := range keys {
		names[i] = k.o.name()
	}
	return names
}

// release frees the keys that the keyspace has not taken.
func (keys looseKeys) release() {
	for _, k := range keys {
		if k.o != nil {
			k.o.release()
		}
	}
}

// readKeys gives away each key of a backup, once it matches its digest. spill may be nil.
func (e *Engine) readKeys(r *backup.Reader, limit uint64, spill *spiller, take func(looseKey)) error {
	var name []byte
	for k, found := r.Key(); found; k, found = r.Key() {
		name = append(name[:0], k.Name[:min(len(k.Name), 64)]...)
		loose := e.readValue(r, k, limit, spill)
		if r.EndKey() != loose.digest || !validDatabase(loose.db) {
			r.Damaged("the value does not match its digest, or has no database")
		}
		if r.Err() != nil {
			loose.o.release()
			return fmt.Errorf("key %q: %w", name, r.Err())
		}
		take(loose)
	}
	return r.Err()
}

// readValue makes a key from what its image wrote.
func (e *Engine) readValue(r *backup.Reader, k backup.Key, limit uint64, spill *spiller) looseKey {
	loose := looseKey{o: newObject(k.Name, Kind(k.Kind), 0), db: int(k.DB), deadline: Time(k.Deadline)}
	switch o := loose.o; o.kind {
	case Bloom, Cuckoo:
		if f := r.Filter(limit); f != nil {
			if e.setFilter(o, f); Kind(f.Kind()) != o.kind {
				r.Damaged("a filter is not of its key's type")
			}
		}
	case String:
		if value := r.Bytes(); len(value) > MaxStringBytes {
			r.Damaged("a string is too long")
		} else {
			e.setString(o, value)
		}
	case Hash, Set:
		loose.spilled = e.readFields(r, o, spill)
	default:
		r.Damaged("a key has an unknown type")
	}
	if loose.spilled != nil {
		loose.digest = loose.spilled.digest
	} else if r.Err() == nil {
		loose = newLooseKey(loose.db, loose.o, loose.deadline)
	}
	return loose
}

// readFields returns nil if the object has them all.
func (e *Engine) readFields(r *backup.Reader, o *object, spill *spiller) (to *spilled) {
	const repeated = "a field is repeated"
	count := r.Number()
	if count == 0 {
		r.Damaged("a hash or a set is empty")
	}
	var name, value []byte
	var few []field // for a table, which takes them faster together
	for ; count > 0 && r.Err() == nil; count-- {
		if name = append(name[:0], r.Bytes()...); o.kind == Hash {
			value = r.Bytes()
		}
		var added bool
		if table, isTable := o.body.(*fieldTable); !isTable {
			added = e.putField(o, name, value)
		} else if few = append(few, newField(name, value)); count > 1 && len(few) < PrefetchKeys && len(name)+len(value) < maxSmall {
			continue
		} else {
			added, few = table.insertAll(few), few[:0]
		}
		if !added {
			r.Damaged(repeated)
		}
		if spill == nil || r.Err() != nil || o.body == nil || o.valueBytes() < spill.pieceBytes && (to == nil || count > 1) {
			continue
		}
		if to == nil {
			to = new(spilled)
		}
		piece := o.fields()
		taken, err := spill.take(to, o.kind, piece)
		if r.Fail(err); taken < piece.Len() {
			r.Damaged(repeated)
		}
		to.length, to.bytes, to.digest = to.length+uint64(taken), to.bytes+o.valueBytes(), to.digest+fieldsImage{piece}.digest()
		o.body = e.newFieldTable()
	}
	return to
}
