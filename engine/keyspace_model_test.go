package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ffkv/ffkv/filters"
)

// modelValue has a string under the field "", and a Cuckoo filter as the number of its items.
type modelValue struct {
	kind     Kind
	deadline Time
	fields   map[string]string
	items    uint64
}

var modelNames = numbered("", 400)

// keyspaceModel runs random operations on an engine and on plain maps.
type keyspaceModel struct {
	*testing.T
	random *rand.Rand
	clock  *testClock
	// storage is that of each start.
	storage func() Storage
	fs      *vfs.MemFS
	db      testDB
	want    map[KeyName]modelValue
	// meddling is whether a checkpoint's files bring writes, and perhaps a failure.
	meddling bool
}

func TestKeyspaceAgreesWithItsModelThroughCheckpointsAndCrashes(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newKeyspaceModel(t, seed)
			for range 300 {
				m.writeSome(m.pickSize(6, 50))
				switch m.random.IntN(5) {
				case 0, 1, 2:
					m.meddling = true
					if err := m.db.Checkpoint(); !errors.Is(err, errorfs.ErrInjected) {
						noError(t, err)
					}
					m.meddling = false
				case 3:
					m.crash()
				}
			}
		})
	}
}

func newKeyspaceModel(t *testing.T, seed uint64) *keyspaceModel {
	m := &keyspaceModel{T: t, random: rand.New(rand.NewPCG(seed, 0)), clock: newTestClock(), fs: vfs.NewCrashableMem()}
	m.want, m.storage = map[KeyName]modelValue{}, func() Storage { return []Storage{Memory, Hybrid, Hybrid, Storage(m.random.IntN(2))}[seed%4] }
	m.open()
	return m
}

func (m *keyspaceModel) crash() {
	m.compare("before a crash")
	m.fs = m.fs.CrashClone(vfs.CrashCloneCfg{})
	noError(m, m.db.Close())
	m.open()
	m.compare("after a crash")
}

func (m *keyspaceModel) open() {
	m.db = openWith(m, Options{Dir: dataDir, Storage: m.storage(), Clock: m.clock.read, FS: watched(m.fs, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && isCheckpointFile(op) && m.meddling {
			if m.writeSome(m.random.IntN(3)); m.random.IntN(8) == 0 {
				return errorfs.ErrInjected
			}
		}
		if op.Kind == errorfs.OpRemoveAll && m.meddling && m.db.tier != nil {
			m.writeSome(m.random.IntN(2))
			m.compare("between a checkpoint's commit and its end")
		}
		return nil
	})})
}

func (m *keyspaceModel) pickKey() KeyName {
	return KeyName{m.random.IntN(2) * 15, strings.Repeat("k", m.random.IntN(6))}
}

func (m *keyspaceModel) pickSize(small, large int) int {
	if m.random.IntN(5) == 0 {
		return m.random.IntN(large)
	}
	return m.random.IntN(small)
}

func (m *keyspaceModel) pickText(large int) string {
	return strings.Repeat(fmt.Sprint(m.random.IntN(10)), m.pickSize(20, large))
}

func (m *keyspaceModel) writeSome(transactions int) {
	for range transactions {
		m.clock.millis.Add(m.random.Int64N(4))
		m.db.everything(func(tx *Tx) {
			for range 1 + m.random.IntN(3) {
				maps.DeleteFunc(m.want, func(_ KeyName, v modelValue) bool { return v.deadline != Never && v.deadline <= m.clock.now() })
				key := m.pickKey()
				noError(m, tx.Select(key.DB))
				if m.random.IntN(4) == 0 {
					m.changeKey(tx, key)
				} else {
					m.changeValue(tx, key)
				}
			}
		})
	}
}

func (m *keyspaceModel) changeKey(tx *Tx, key KeyName) {
	v, exists := m.want[key]
	name, other, replace := []byte(key.Name), m.pickKey(), m.random.IntN(2) == 0
	var did, should bool
	switch action := m.random.IntN(40); {
	case action == 0:
		tx.Flush(key.DB)
		maps.DeleteFunc(m.want, func(k KeyName, _ modelValue) bool { return k.DB == key.DB })
	case action < 6:
		did, should = tx.Delete(name), exists
		delete(m.want, key)
	case action < 9:
		if did, should = tx.Persist(name), v.deadline != Never; should {
			v.deadline = Never
			m.want[key] = v
		}
	case action < 20:
		v.deadline = m.clock.now() + Time(m.random.IntN(100))
		if did, should = tx.Expire(name, v.deadline), exists; should {
			m.want[key] = v
		}
	case action < 30:
		other.DB = key.DB
		did, _ = tx.Rename(name, []byte(other.Name), replace)
		if should = exists && other != key && (replace || m.want[other].kind == None); should {
			delete(m.want, key)
			m.want[other] = v
		}
	default:
		did, _ = tx.Copy(name, other.DB, []byte(other.Name), replace)
		if should = exists && other != key && (replace || m.want[other].kind == None); should {
			v.fields = maps.Clone(v.fields)
			m.want[other] = v
		}
	}
	if did != should {
		m.Fatalf("a change to %v answered %v", key, did)
	}
}

func (m *keyspaceModel) changeValue(tx *Tx, key KeyName) {
	v, name := m.want[key], []byte(key.Name)
	if v.kind == None {
		v = modelValue{kind: []Kind{Cuckoo, String, Hash, Set}[m.random.IntN(4)], fields: map[string]string{}}
	}
	var names, pairs [][]byte
	for range 1 + m.pickSize(3, 300) {
		names = append(names, modelNames[m.random.IntN(len(modelNames))])
		pairs = append(pairs, names[len(names)-1], []byte(m.pickText(200)))
	}
	var err error
	switch action := m.random.IntN(30); {
	case action == 0 || v.kind == String && action < 10:
		v = modelValue{kind: String, deadline: v.deadline, fields: map[string]string{"": m.pickText(3 * maxSmall)}}
		asked := []Time{KeepDeadline, Never, m.clock.now() + 50}[m.random.IntN(3)]
		if err = tx.Set(name, []byte(v.fields[""]), asked); asked != KeepDeadline {
			v.deadline = asked
		}
	case v.kind == String:
		more := m.pickText(stringPageSize)
		v.fields[""] += more
		_, err = tx.Append(name, []byte(more))
	case v.kind == Cuckoo:
		v.items += uint64(len(names))
		_, err = tx.CuckooAdd(name, names, false, &filters.CuckooParams{Capacity: 20_000, BucketSize: 2, MaxIterations: 20, ErrorRate: 1e-9})
	case action < 12:
		_, err = tx.RemoveFields(name, v.kind, names)
		for _, name := range names {
			delete(v.fields, string(name))
		}
	case v.kind == Hash:
		_, err = tx.HashSet(name, pairs)
		for pair := range slices.Chunk(pairs, 2) {
			v.fields[string(pair[0])] = string(pair[1])
		}
	case action < 16:
		left := max(len(v.fields)-len(names), 0)
		if err = tx.SetPop(name, len(names), func(member []byte) { delete(v.fields, string(member)) }); len(v.fields) != left {
			m.Fatalf("popping left %d members, not %d", len(v.fields), left)
		}
	default:
		_, err = tx.SetAdd(name, names)
		for _, name := range names {
			v.fields[string(name)] = ""
		}
	}
	if noError(m, err); v.kind != Cuckoo && len(v.fields) == 0 {
		delete(m.want, key)
	} else {
		m.want[key] = v
	}
}

func readModelValue(tx *Tx, name []byte, kind Kind) (v modelValue, err error) {
	v = modelValue{kind: kind, fields: map[string]string{}}
	v.deadline, _ = tx.Deadline(name)
	switch kind {
	case String:
		text, _, err := tx.Get(name)
		v.fields[""] = string(text)
		return v, err
	case Cuckoo:
		counts, err := tx.CuckooCount(name, modelNames)
		for _, count := range counts {
			v.items += count
		}
		return v, err
	}
	fields, err := tx.Fields(name, kind)
	fields.Each(func(name, _ []byte) {
		value, _ := fields.Get(name)
		v.fields[string(name)] = string(value)
	})
	if fields.Len() != len(v.fields) {
		err = errors.New("the count is wrong")
	}
	return v, err
}

func (m *keyspaceModel) compare(when string) {
	got := map[KeyName]modelValue{}
	m.db.everything(func(tx *Tx) {
		for db := range Databases {
			noError(m, tx.Select(db))
			tx.Keys(func(name []byte, kind Kind) {
				v, err := readModelValue(tx, name, kind)
				got[KeyName{db, string(name)}] = v
				noError(m, err)
			})
		}
	})
	var counted [Databases]Census
	for key, v := range got {
		if counted[key.DB].Keys++; v.deadline != Never {
			counted[key.DB].Expiring++
		}
	}
	if census, err := m.db.NewSession().Census(); census != counted || err != nil {
		m.Fatalf("%s, the census is %v, not %v", when, census, counted)
	}
	for key, want := range m.want {
		if cmp.Or(want.deadline, endOfTime) <= m.clock.now() {
			continue
		}
		if !reflect.DeepEqual(got[key], want) {
			m.Fatalf("%s, %v is %.200s, not %.200s", when, key, fmt.Sprint(got[key]), fmt.Sprint(want))
		}
		delete(got, key)
	}
	if len(got) > 0 {
		m.Fatalf("%s, %v should be gone", when, slices.Collect(maps.Keys(got)))
	}
}
