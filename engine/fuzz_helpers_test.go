package engine

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// fuzzLimit bounds what a fuzzer touches. Recovery obeys no limit, and maps whatever is declared.
const fuzzLimit = 1 << 20

func fuzzOptions() Options { return Options{Clock: newTestClock().read, MaxFilterBytes: fuzzLimit} }

func isHuge(header []byte) bool {
	size, err := filters.HeaderBytes(header, filters.NoLimit)
	return err == nil && size > fuzzLimit
}

// withFilled runs fn on an engine whose keys come from fill, unless that fails. Either way, all memory must come back.
func withFilled(t *testing.T, fill func(*Engine) error, fn func(testDB)) {
	before := filters.MappedBytes()
	if e, err := open(fuzzOptions(), fill); err == nil {
		fn(testDB{e, t})
		noError(t, e.Close())
	}
	if filters.MappedBytes() != before {
		t.Errorf("%d bytes are still held", filters.MappedBytes()-before)
	}
}

// fillEachType stores a key of each type in each of its forms, all as short as can be.
func (db testDB) fillEachType() {
	items := numbered("", maxPacked+2)
	db.everything(func(tx *Tx) {
		_, bloomErr := tx.BloomAdd([]byte("bloom"), items[:20], &filters.BloomParams{ErrorRate: 0.01, Capacity: 10, Expansion: 2, Seed: new(uint64(1))})
		_, windowErr := tx.BloomAdd([]byte("window"), items[:5], &filters.BloomParams{ErrorRate: 0.01, Capacity: 10, Window: 2, Seed: new(uint64(1))})
		_, cuckooErr := tx.CuckooAdd([]byte("cuckoo"), slices.Concat(items[:30], items[:5]), false,
			&filters.CuckooParams{ErrorRate: 0.01, Capacity: 10, BucketSize: 2, MaxIterations: 20, Expansion: 2, Seed: new(uint64(1))})
		_, hashErr := tx.HashSet([]byte("hash"), items[:4])
		_, setErr := tx.SetAdd([]byte("set"), items[:3])
		_, largeHashErr := tx.HashSet([]byte("large hash"), [][]byte{[]byte("name"), make([]byte, maxSmall)})
		_, largeSetErr := tx.SetAdd([]byte("large set"), items)
		noError(db.t, errors.Join(bloomErr, windowErr, cuckooErr, hashErr, setErr, largeHashErr, largeSetErr,
			tx.BloomReserve([]byte("mapped"), filters.BloomParams{ErrorRate: 0.01, Capacity: 110_000, Seed: new(uint64(1))}),
			tx.Set([]byte("string"), []byte("value"), 1<<40), tx.Set([]byte("long string"), make([]byte, maxSmall+1), Never)))
	})
}

// names does not depend on the counters, or on an export.
func (db testDB) names() (all []KeyName) {
	db.everything(func(*Tx) {
		for i := range db.shards {
			for n, s := range db.shards[i].spaces {
				if s == nil {
					continue
				}
				for _, o := range s.keys.From(0) {
					all = append(all, KeyName{n, string(o.name())})
				}
			}
		}
	})
	return all
}

// exercise changes every key, finds the change, and deletes the key.
func (db testDB) exercise() {
	names, s := db.names(), db.NewSession()
	if len(names) != db.Len() {
		db.t.Fatalf("%d keys are counted as %d", len(names), db.Len())
	}
	for _, name := range names {
		key := []byte(name.Name)
		noError(db.t, errors.Join(s.Select(name.DB), s.runOn(Write, key, func(tx *Tx) error {
			defer tx.Delete(key)
			switch kind := tx.Kind(key); kind {
			case Bloom, Cuckoo:
				return exerciseFilter(s, key, filters.Kind(kind))
			case Hash, Set:
				return exerciseFields(tx, key, kind)
			}
			_, err := tx.Append(key, []byte("more"))
			return err
		})))
	}
	if db.Len() != 0 {
		db.t.Fatalf("%d keys are left", db.Len())
	}
}

var fuzzItems = numbered("new", 20)

func exerciseFilter(s *Session, key []byte, kind filters.Kind) error {
	tx := &s.tx
	refusal := addTo(tx, key, kind, fuzzItems)
	found, err := tx.MayContain(key, kind, fuzzItems)
	if refusal == nil && slices.Contains(found, filters.No) {
		return errors.New("a false negative")
	}
	if kind == filters.KindBloom {
		_, infoErr := tx.BloomInfo(key)
		return errors.Join(err, infoErr)
	}
	_, deleteErr := tx.CuckooDelete(key, fuzzItems)
	return errors.Join(err, deleteErr, s.CuckooCompact(key))
}

func exerciseFields(tx *Tx, key []byte, kind Kind) (err error) {
	if kind == Hash {
		_, err = tx.HashSet(key, fuzzItems)
	} else {
		_, err = tx.SetAdd(key, fuzzItems)
	}
	fields, readErr := tx.Fields(key, kind)
	visited := 0
	fields.Each(func(_, _ []byte) { visited++ })
	if _, found := fields.Get(fuzzItems[0]); !found || visited != fields.Len() {
		return errors.New("a field is missing")
	}
	_, removeErr := tx.RemoveFields(key, kind, fuzzItems)
	return errors.Join(err, readErr, removeErr)
}

// exerciseRecovered allows for values that recovery takes on trust, and an import would refuse.
func (db testDB) exerciseRecovered() {
	if _, err := describePages(db.exportAll()); !errors.Is(err, filters.ErrMalformed) && !errors.Is(err, ffkf.ErrDamaged) {
		noError(db.t, err)
	}
	db.exercise()
}

// backupHeader is that of a backup with no time.
var backupHeader = []byte{3, 8: 0}

// sealed cuts any stream into pages of a size that no writer uses, with valid checksums and a valid digest.
func sealed(header, stream []byte, size int) (pages [][]byte) {
	le := binary.LittleEndian
	payloads := slices.AppendSeq([][]byte{header}, slices.Chunk(stream, size))
	for i, payload := range payloads {
		page := append(le.AppendUint32(make([]byte, 8), uint32(i)), 0)
		if i == len(payloads)-1 {
			digest := xxh3.Hash128(slices.Concat(header, stream)).Bytes()
			page[len(page)-1], payload = 1, slices.Concat(payload, digest[:])
		}
		page = append(page, payload...)
		pages = append(pages, le.AppendUint32(page, crc32.Checksum(page, crc32.MakeTable(crc32.Castagnoli))))
	}
	return pages
}

func (db testDB) exportKey(key string) [][]byte {
	return db.export(ExportOptions{Match: func(name []byte) bool { return string(name) == key }}, func() {})
}

// streamOf is what the backup of one key holds after its header.
func (db testDB) streamOf(key string) (stream []byte) {
	var verifier ffkf.Verifier
	for _, data := range db.exportKey(key) {
		page, err := verifier.Add(data)
		noError(db.t, err)
		stream = append(stream, page.Payload()...)
	}
	return stream[len(backupHeader):]
}

// absurdHeader is that of the filter at key, with a number in place of the 8 bytes that begin so far before its end.
func (db testDB) absurdHeader(key string, fromEnd int, number uint64) (header []byte) {
	db.everything(func(tx *Tx) { header = tx.find([]byte(key)).o.filter().AppendHeader(nil) })
	binary.LittleEndian.PutUint64(header[len(header)-fromEnd:], number)
	return header
}

// Where the last sub-filter's fields lie, for absurdHeader.
const bloomLines, cuckooCounted = 10, 8
