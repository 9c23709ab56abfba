package engine

import (
	"bytes"
	"slices"
)

const (
	// maxPieceBytes is the most of a hash or a set that an import into hybrid storage holds itself.
	maxPieceBytes = 4 << 20
	// itemsPerRun bounds how long such an import holds its lock.
	itemsPerRun = 1024
)

// spiller parks each large hash or set backstage, where checkpoints take it bit by bit. It is nil if all stays in memory anyway.
func (in *importer) spiller() *spiller {
	if t := in.session.tx.engine.tier; t != nil {
		return &spiller{uint64(min(t.budget/4, maxPieceBytes)), in.park}
	}
	return nil
}

func (in *importer) park(to *spilled, kind Kind, piece Fields) (added int, err error) {
	if to.name == nil {
		to.name = newTicket()
		in.parked = append(in.parked, to.name)
	}
	var items [][]byte
	piece.Each(func(name, value []byte) { // It is in memory, so the bytes stay.
		if items = append(items, name); kind == Hash {
			items = append(items, value)
		}
	})
	for some := range slices.Chunk(items, itemsPerRun) {
		err = in.session.runIn(backstage, Write, [][]byte{to.name}, func(tx *Tx) (err error) {
			before := tx.find(to.name).o.length()
			if kind == Hash {
				_, err = tx.HashSet(to.name, some)
			} else {
				_, err = tx.SetAdd(to.name, some)
			}
			added += tx.find(to.name).o.length() - before
			return err
		})
		if err != nil {
			break
		}
	}
	return added, err
}

// unpark gives a parked value its key, if that is wanted and can be had, in one step.
func (in *importer) unpark(k looseKey, wanted bool, report *ImportReport) error {
	parked, name := k.spilled.name, k.o.name()
	return in.session.runIn(backstage, Write, [][]byte{parked, name}, func(tx *Tx) error {
		if wanted {
			copied, err := tx.Copy(parked, k.db, name, in.Mode == Replace)
			if err != nil {
				return err
			}
			if report.count(k, copied); copied && k.deadline != Never {
				tx.setDeadline(tx.findIn(new(spot), Write, k.db, name), k.deadline)
			}
		}
		tx.Delete(parked)
		in.parked = slices.DeleteFunc(in.parked, func(other []byte) bool { return bytes.Equal(other, parked) })
		return nil
	})
}
