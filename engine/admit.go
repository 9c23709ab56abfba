package engine

import "github.com/ffkv/ffkv/engine/memory"

// A change from largeChange on holds its memory and disk space from when it is
// admitted. The margins of both cover the smaller ones that run meanwhile.
const largeChange = 4 << 10

// admission is what a Run has been allowed. Every change asks before it
// touches anything, so that a refusal leaves memory as it was.
type admission struct {
	governed bool // replay is not

	admitted bool // by Admit, which has left credit
	credit   int
	// reserved is memory, and promised is room in the log.
	reserved, promised int64
	// Since the session last waited: it has added data, and has had to copy pages for a checkpoint with little room.
	added, crowded bool
}

// Admit decides at once for several writes, of so many words and bytes in all and with copies of
// so many more, so that a limit does not refuse some and let others pass. Only what takes
// more than that, such as a new filter, can still be refused, if it does not fit the headroom either.
func (tx *Tx) Admit(words, bytes, copied int) error {
	size := bytes + words*keyOverhead/2
	err := tx.admit(size+copied, size)
	if err == nil {
		tx.admitted, tx.credit = true, tx.credit+size+copied
	}
	return err
}

// admit comes before a change that adds data: so many bytes to memory, which may be none or fewer, and to the log.
func (tx *Tx) admit(grows, logs int) error {
	if cost := max(grows, logs); !tx.governed {
		return nil
	} else if cost <= tx.credit {
		tx.credit -= cost
		return nil
	}
	tx.added = true
	d := tx.engine.disk
	if d == nil {
		return tx.admitMemory(grows, 0)
	}
	floor := d.floor
	if tx.admitted {
		floor = 0
	} else if d.low.Load() {
		return d.refuse()
	}
	if !tx.admitRecord(logs, floor) {
		return d.refuse()
	}
	return tx.admitMemory(grows, 2*(len(tx.record)+logs)) // The record is copied into the log's buffer.
}

// admitCopy is for data that the log does not carry, and that the next checkpoint has to find room for.
func (tx *Tx) admitCopy(bytes int64) error {
	d := tx.engine.disk
	if d == nil || !tx.governed {
		return nil
	}
	if pending := d.copies.Add(bytes); bytes >= largeChange && pending > d.log.Available()-d.floor {
		d.copies.Add(-bytes)
		return d.refuse()
	}
	return nil
}

// admitMemory takes what the data grows by, and what the change needs only meanwhile.
func (tx *Tx) admitMemory(grows, meanwhile int) error {
	if !tx.governed {
		return nil
	}
	gauge, total := tx.engine.memory, int64(max(grows, 0)+meanwhile)
	tx.reserveMemory(0)
	if grows > 0 {
		if err := gauge.Check(tx.memoryUse(), int64(grows)); err != nil {
			return err
		}
	}
	if total < largeChange {
		return nil
	}
	err := gauge.Check(memory.Work, total)
	if err == nil {
		tx.reserveMemory(total)
	}
	return err
}

func (tx *Tx) memoryUse() memory.Use {
	if tx.admitted {
		return memory.Promised
	}
	return memory.Data
}

// AdmitDeletes is for a [Session.RunAll] that may delete some keys or set their deadlines. Run does so for its own.
func (tx *Tx) AdmitDeletes(keys [][]byte) error { return tx.admitRemoval(loggedSize(keys) + 1) }

// admitRemoval comes before a change that adds no data. Only a disk with no space at all refuses it.
func (tx *Tx) admitRemoval(logs int) error {
	if tx.governed && tx.engine.disk != nil && logs > tx.credit && !tx.admitRecord(logs, 0) {
		return errNoSpace
	}
	return nil
}

func (tx *Tx) admitRecord(logs int, floor int64) bool {
	d, size := tx.engine.disk, int64(len(tx.record)+logs)
	if !d.log.Fits(d.promised.Load()-tx.promised+size, floor) {
		return false
	}
	if size >= largeChange {
		tx.promise(size)
	}
	return true
}

func (tx *Tx) reserveMemory(bytes int64) {
	tx.engine.memory.Add(memory.Work, bytes-tx.reserved)
	tx.reserved = bytes
}

func (tx *Tx) promise(bytes int64) {
	if bytes != tx.promised {
		tx.engine.disk.promised.Add(bytes - tx.promised)
		tx.promised = bytes
	}
}

// endAdmission comes once the record is in the log.
func (tx *Tx) endAdmission() {
	tx.reserveMemory(0)
	tx.promise(0)
	tx.admitted, tx.credit = false, 0
}

// loggedSize is the most that some names or values take in a record.
func loggedSize(items [][]byte) (size int) {
	for _, item := range items {
		size += len(item) + 8
	}
	return size
}
