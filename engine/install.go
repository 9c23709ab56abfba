package engine

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/ffkv/ffkv/snapshot/backup"
)

// stagedPagesPerWait keeps an import's part of the log's buffer near 1 MiB.
const stagedPagesPerWait = 4

// install logs keys page by page, with no key locked. Then it locks their names, and unless prepare fails
// for one, a small record makes those keys appear whose names are vacant. Replay drops pages that no such
// record follows. The caller holds importing, and releases the keys that are left.
func (s *Session) install(keys looseKeys, prepare func(tx *Tx, at *spot) error) error {
	ticket, names := newTicket(), keys.names()
	if d := s.tx.engine.disk; d != nil {
		if err := d.stage(ticket, keys); err != nil {
			return err
		}
	}
	return s.runIn(keys[0].db, Write, names, func(tx *Tx) error {
		var at spot
		tx.added = true
		for i := 0; i < len(keys) && tx.engine.tier != nil; i++ {
			tx.lookUp(&at, keys[i].db, names[i]) // No read may fail after the first change.
		}
		for i, k := range keys {
			if err := prepare(tx, tx.findIn(&at, Write, k.db, names[i])); err != nil {
				return err
			}
		}
		adopted := tx.adopt(keys)
		tx.scratch = keys.appendInstalled(binary.AppendUvarint(tx.scratch[:0], adopted), names)
		tx.write(entry{op: opInstall, key: ticket, body: tx.scratch})
		return nil
	})
}

func newTicket() []byte { return binary.LittleEndian.AppendUint64(nil, rand.Uint64()) }

func (d *disk) stage(ticket []byte, keys looseKeys) error {
	var record []byte
	pages := 0
	w := backup.NewWriter(0, func(page []byte) error {
		record, pages = entry{op: opStage, key: ticket, body: page}.append(record[:0]), pages+1
		if d.low.Load() || !d.log.Fits(d.promised.Load()+int64(len(record)), d.floor) {
			return d.refuse()
		}
		if pos := d.append(record); pages%stagedPagesPerWait == 0 {
			return d.log.Wait(pos)
		}
		return nil
	})
	for _, k := range keys {
		m := image{backup.Key{Kind: uint8(k.o.kind), DB: uint8(k.db), Deadline: int64(k.deadline), Name: k.o.name()}, k.o.looseValue()}
		err := m.write(w)
		if m.value.release(); err != nil {
			return err
		}
	}
	return w.Close()
}

// adopt takes the keys whose names are vacant. It heeds no deadline, so that replay does the same.
func (tx *Tx) adopt(keys looseKeys) (adopted uint64) {
	var at spot
	for i, k := range keys {
		if tx.lookUp(&at, k.db, k.o.name()); at.o == nil {
			tx.place(&at, k.o)
			tx.schedule(&at, k.deadline)
			tx.changed(&at)
			keys[i].o, adopted = nil, adopted+1
		}
	}
	return adopted
}

// appendInstalled names the keys that the keyspace has taken, so that a salvage can say which it lost.
func (keys looseKeys) appendInstalled(body []byte, names [][]byte) []byte {
	for i, name := range names {
		if keys[i].o == nil {
			body = appendBytes(append(body, byte(keys[i].db)), name)
		}
	}
	return body
}

func installedNames(body []byte) (names []KeyName) {
	_, n := binary.Uvarint(body)
	for body = body[max(n, 0):]; len(body) > 0; {
		name, rest, _ := cutBytes(body[1:]) // The names only inform.
		names, body = append(names, KeyName{int(body[0]), string(name)}), rest
	}
	return names
}
