package store

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"testing"
)

// lastEntry is a Loader that keeps the last key or part, and encodes it again.
type lastEntry struct {
	mark    Mark
	db      int // Part is told neither of it, nor of its section.
	section byte
	key     *Key
	encoded []byte
}

func (l *lastEntry) Mark(mark Mark) { l.mark = mark }
func (l *lastEntry) Finish() error  { return nil }

func (l *lastEntry) Key(db int, k Key) error {
	l.key, l.encoded = &k, l.mark.Space(db).appendKey(nil, k.Class.names(), k.Hash, k.Name)
	return nil
}

func (l *lastEntry) Part(id uint64, part, _ []byte) error {
	l.encoded = l.mark.Space(l.db).appendKey(nil, l.section, id, part)
	return nil
}

// What a loader gets is what a checkpoint would store in just that way, and has room to count on.
func FuzzReader(f *testing.F) {
	const most = math.MaxUint64
	mark := Mark{Position: 9, NextID: 5, Seed: 7, Generations: [Databases]uint64{3: 2}}
	name := mark.Space(3).appendKey(nil, sectionNames, 1<<20, []byte("name"))
	for _, k := range []Key{
		{Kind: 3, Deadline: 1 << 40, Small: []byte("v")}, {Kind: 1, Body: 4}, {Class: Exact, Kind: 5, Body: 4, Length: 9, Size: most},
		{Kind: 3, Deadline: -1}, {Kind: 255, Body: most}, {Kind: 1, Body: 4, Small: []byte("v")},
	} {
		f.Add(mark.append(nil), name, k.appendValue(nil))
	}
	f.Add(mark.append(nil), name, bytes.Repeat([]byte{0xff}, 30))
	f.Add(mark.append(nil), mark.Space(0).appendKey(nil, sectionBodies, most, []byte{0, 1}), []byte("page"))
	f.Add(mark.append(nil), append(appendSpace(nil, 255, most), name[sectionSize-1:]...), []byte{3, 0, 0})
	f.Add(mark.append([]byte{0xff, 0xff, 0xff, 0xff}), name, []byte{})
	for _, absurd := range []Mark{{Position: most}, {NextID: most}, {Generations: [Databases]uint64{15: most}}} {
		f.Add(absurd.append(nil), name, []byte{})
	}
	f.Fuzz(func(t *testing.T, mark, key, value []byte) {
		var got lastEntry
		r := reader{loader: &got}
		if r.read(markKey, mark) != nil {
			return
		}
		if m := got.mark; !bytes.Equal(m.append(nil), mark) || max(m.Position, m.NextID, slices.Max(m.Generations[:])) > math.MaxInt64 {
			t.Fatalf("got %+v", m)
		}
		if len(key) < sectionSize {
			return
		}
		if got.db, got.section = int(key[1]), key[sectionSize-1]; r.read(key, value) != nil || got.section == sectionTimers {
			return
		}
		if !bytes.Equal(got.encoded, key) {
			t.Errorf("the key became %x", got.encoded)
		}
		if k := got.key; k != nil {
			again := Key{Class: k.Class, Hash: k.Hash, Name: k.Name}
			if !again.parseValue(k.appendValue(nil)) || !reflect.DeepEqual(again, *k) || k.Deadline < 0 || k.Body >= got.mark.NextID {
				t.Errorf("%+v became %+v", *k, again)
			}
		}
	})
}
