package engine

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/ffkv/ffkv/snapshot/backup"
)

// stagedPagesPerWait keeps an import's part of the log's buffer near 1 MiB.
const stagedPagesPerWait = 4

// install logs keys page by page, with no key locked. Then it locks their names, or
// all keys if that is nil, and unless prepare fails, one small record makes those
// keys appear whose names are vacant. Replay drops pages that no such record follows.
// The caller holds importing, and releases the keys that are left.
func (s *Session) install(keys looseKeys, names [][]byte, prepare func(tx *Tx) error) error {
	ticket := binary.LittleEndian.AppendUint64(nil, rand.Uint64())
	if d := s.tx.engine.disk; d != nil {
		if err := d.stage(ticket, keys); err != nil {
			return err
		}
	}
	commit := func(tx *Tx) error {
		tx.added = true
		err := prepare(tx)
		if err == nil {
			adopted := tx.adopt(keys)
			tx.write(entry{op: opInstall, key: ticket, body: keys.appendInstalled(binary.AppendUvarint(nil, adopted), names)})
		}
		return err
	}
	if names == nil {
		return s.RunAll(Write, commit)
	}
	return s.Run(Write, names, commit)
}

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
		m := k.o.image(k.db)
		m.Deadline = int64(k.deadline)
		err := m.write(w, k.digest)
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
		if tx.engine.locate(&at, k.db, tx.engine.seed.hash(k.o.name()), k.o.name()); at.o == nil {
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

func parseInstalled(body []byte) (count uint64, names []KeyName) {
	count, n := binary.Uvarint(body)
	for body = body[max(n, 0):]; len(body) > 0; {
		name, rest, _ := cutBytes(body[1:]) // The names only inform.
		names, body = append(names, KeyName{int(body[0]), string(name)}), rest
	}
	return count, names
}
