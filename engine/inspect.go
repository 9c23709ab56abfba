package engine

import (
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// KeyInfo describes a key of a dump.
type KeyInfo struct {
	KeyName
	Kind     Kind
	Deadline Time
	// Bytes is about how much memory the value takes.
	Bytes uint64
	// Length counts a filter's items, the fields of a hash or a set, or a string's bytes.
	Length uint64
	// Digest is the same for equal values.
	Digest uint64
}

// Inspect checks all of a dump and visits its keys. It holds one filter, one string, or a piece
// of a hash or a set in memory at a time. It returns when a backup was taken, or Never for the dump of
// one filter, which it visits as a key with no name.
func Inspect(pages ffkf.Source, visit func(KeyInfo)) (taken Time, err error) {
	first, err := pages()
	if err != nil {
		return Never, err
	}
	describe := func(k looseKey) {
		if k.spilled != nil {
			visit(KeyInfo{k.name(), k.o.kind, k.deadline, k.spilled.bytes, k.spilled.length, k.digest})
		} else {
			visit(KeyInfo{k.name(), k.o.kind, k.deadline, k.o.valueBytes(), uint64(k.o.length()), k.digest})
		}
		k.o.release()
	}
	if backup.Holds(first) {
		r := backup.NewReader(first, pages)
		discard := &spiller{maxPieceBytes, func(_ *spilled, _ Kind, piece Fields) (int, error) { return piece.Len(), nil }}
		return Time(r.Taken), new(Engine).readKeys(r, filters.NoLimit, discard, describe)
	}
	f, err := ffkf.ReadFilter(first, pages)
	if err != nil {
		return Never, err
	}
	describe(newLooseKey(0, &object{kind: Kind(f.Kind()), body: &filterBody{filter: f}}, Never))
	return Never, nil
}
