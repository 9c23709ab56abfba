package engine

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ffkv/ffkv/snapshot/store"
)

// A script is what a [store.Loader] gets, as entries. A key has its kind for an
// op, and a body of its id, its deadline, and a small value or a length. A part has no op, and its id for a database.
func scriptKey(db int, k store.Key) []byte {
	body := binary.AppendUvarint([]byte{byte(k.Body)}, uint64(k.Deadline))
	if k.Body != 0 {
		body = binary.AppendUvarint(body, k.Length)
	}
	return entry{opcode(k.Kind), db, k.Name, append(body, k.Small...)}.append(nil)
}

func scriptPart(id uint64, part, value []byte) []byte {
	return entry{0, int(id), part, value}.append(nil)
}

// scripts is a Loader that makes one for each key.
type scripts struct {
	byName map[string][]byte
	names  map[uint64]string
}

func (s scripts) Mark(store.Mark) {}
func (s scripts) Finish() error   { return nil }

func (s scripts) Key(db int, k store.Key) error {
	s.byName[string(k.Name)], s.names[k.Body] = scriptKey(db, k), string(k.Name)
	return nil
}

func (s scripts) Part(id uint64, part, value []byte) error {
	s.byName[s.names[id]] = append(s.byName[s.names[id]], scriptPart(id, part, value)...)
	return nil
}

// restoreScript mends the hashes of names and fields, and keeps to what the store's reader lets through.
func (e *Engine) restoreScript(nextID uint64, script []byte) (err error) {
	a := e.newApplier()
	defer a.finish()
	r, kinds := newRestorer(&a.tx), map[uint64]Kind{}
	r.Mark(store.Mark{NextID: nextID})
	for next, rest, ok := cutEntry(script); ok && err == nil; next, rest, ok = cutEntry(rest) {
		if id, part := uint64(next.db), slices.Clone(next.key); next.op == 0 {
			if len(part) == 0 && isHuge(next.body) {
				return errHuge
			}
			if len(part) >= 8 && (kinds[id] == Hash || kinds[id] == Set) {
				binary.BigEndian.PutUint64(part, e.seed.hash(part[8:]))
			}
			err = r.Part(id, part, next.body)
		} else if len(next.body) > 0 {
			deadline, n := binary.Uvarint(next.body[1:])
			k := store.Key{Class: Kind(next.op).class(), Hash: e.seed.hash(next.key), Name: next.key, Kind: uint8(next.op), Deadline: int64(deadline & math.MaxInt64)}
			if k.Body = uint64(next.body[0]); k.Body == 0 {
				k.Small = next.body[1+max(n, 0):]
			} else {
				k.Length, _ = binary.Uvarint(next.body[1+max(n, 0):])
			}
			if k.Body >= nextID {
				return store.ErrMalformed
			}
			kinds[k.Body], err = Kind(k.Kind), r.Key(next.db%Databases, k)
		}
	}
	if err != nil {
		return err
	}
	return r.Finish()
}

// A checkpoint that loads has keys that work.
func FuzzRestore(f *testing.F) {
	opts := fuzzOptions()
	opts.FS, opts.Dir = vfs.NewMem(), dataDir
	db := openWith(f, opts)
	db.fillEachType()
	key := func(kind Kind, id uint64, small ...byte) []byte {
		return scriptKey(0, store.Key{Name: []byte("k"), Kind: uint8(kind), Deadline: math.MaxInt64, Body: id, Small: small})
	}
	bloom := scriptPart(1, nil, db.absurdHeader("bloom", bloomLines, 4096))
	absurd := [][]byte{
		key(255, 0), key(255, 1), key(Bloom, 0), key(Hash, 0), key(Set, 0, 0xff, 0xff, 0xff, 0xff, 0x0f), key(Set, 0, 0, 0, 0, 0),
		slices.Concat(key(Cuckoo, 1), bloom),
		slices.Concat(key(Bloom, 1), bloom, bloom),
		slices.Concat(key(Bloom, 1), bloom, key(String, 0)),
		slices.Concat(key(Bloom, 1), bloom, scriptPart(1, []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, nil)),
		slices.Concat(key(Bloom, 1), scriptPart(1, nil, db.absurdHeader("bloom", bloomLines, math.MaxUint64))),
		slices.Concat(key(Cuckoo, 1), scriptPart(1, nil, db.absurdHeader("cuckoo", cuckooCounted, 1<<62-20))),
		slices.Concat(key(String, 1), scriptPart(1, []byte{0xff, 0xff, 0xff, 0xff}, nil)),
	}
	noError(f, db.Close())
	sound := scripts{map[string][]byte{}, map[uint64]string{}}
	noError(f, store.Load(layoutOf(db.opts).store, sound))
	for _, script := range slices.AppendSeq(absurd, maps.Values(sound.byName)) {
		f.Add(uint8(100), script)
	}
	f.Add(uint8(0), []byte{})

	f.Fuzz(func(t *testing.T, nextID uint8, script []byte) {
		withFilled(t, func(e *Engine) error { return e.restoreScript(uint64(nextID), script) }, func(db testDB) {
			if db.nextID.Load() == 0 {
				t.Error("the next body would pass for a small value")
			}
			db.exerciseRecovered()
		})
	})
}
