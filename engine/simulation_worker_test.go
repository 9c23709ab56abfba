package engine

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/ffkv/ffkv/engine/internal/simdisk"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// worker is a client. It runs a few units, waits once, and only then counts what it saw as promised.
type worker struct {
	*Session
	life   *life
	ledger *ledger
	random *rand.Rand
	seen   promises
}

func (l *life) newWorker(number int) *worker {
	return &worker{Session: l.engine.NewSession(), life: l, ledger: l.ledger.Load(), random: rand.New(rand.NewPCG(l.seed, uint64(number)))}
}

func (w *worker) work() error {
	for unit := 0; unit < w.life.units && !w.life.crashed.Load(); unit++ {
		if err := w.life.excuse(w.runUnit(family(w.random.IntN(simFamilies)))); err != nil {
			return err
		}
		if runtime.Gosched(); w.random.IntN(3) == 0 {
			if err := w.reply(); err != nil {
				return w.life.excuse(err)
			}
		}
	}
	return w.life.excuse(w.reply())
}

func (w *worker) reply() error {
	if err := w.Wait(); err != nil {
		return err
	}
	if w.life.opts.Durability != Strict {
		w.seen.buried = nil
	} else {
		w.seen.synced = w.seen.shown
	}
	w.ledger.with(func() {
		for f := range simFamilies {
			w.ledger.synced[f] = max(w.ledger.synced[f], w.seen.synced[f])
			w.ledger.shown[f] = max(w.ledger.shown[f], w.seen.shown[f], w.seen.synced[f])
		}
		w.ledger.buried, w.seen.buried = append(w.ledger.buried, w.seen.buried...), nil
	})
	return nil
}

func (w *worker) runUnit(f family) error {
	switch n := w.random.IntN(100); {
	case n < 2 && w.life.opts.MinFreeDisk > 0:
		return w.pinch()
	case n < 6:
		return w.checkpoint()
	case n < 12:
		w.life.ticking.Lock()
		defer w.life.ticking.Unlock()
		w.life.clock.millis.Add(w.random.Int64N(400))
		_, err := w.Census() // It sweeps.
		return err
	case n < 14:
		return w.holding([]family{0, 1, 2, 3}, w.flushOrRestore)
	case n < 35:
		return w.holding([]family{f}, func() error { return w.read(f) })
	case n < 41:
		return w.holding([]family{f}, func() error { return w.dumpAndLoad(f) })
	case n < 45:
		return w.holding([]family{f}, func() error { return w.exportAndImport(f) })
	}
	return w.holding([]family{f}, func() error { return w.transact(f) })
}

func (w *worker) holding(families []family, fn func() error) error {
	w.life.ticking.RLock()
	defer w.life.ticking.RUnlock()
	for _, f := range families {
		w.life.families[f].Lock()
		defer w.life.families[f].Unlock()
	}
	return fn()
}

// unreadable is a state that could not be observed, which nothing excuses.
type unreadable struct{ error }

// record comes after each atomic change, with its result.
func (w *worker) record(f family, err error) error {
	state, unseen := w.life.observe(f)
	if unseen != nil {
		w.life.crash() // The ledger would be wrong from here on.
		return unreadable{unseen}
	}
	w.ledger.with(func() { w.ledger.history[f] = append(w.ledger.history[f], version{state, w.ledger.era}) })
	return errors.Join(err, w.read(f))
}

func (w *worker) recordAll(err error) error {
	w.ledger.with(func() { w.ledger.era++ })
	for f := range family(simFamilies) {
		err = w.record(f, err)
	}
	return err
}

func (w *worker) read(f family) error {
	return w.Run(Read, f.names(), func(tx *Tx) error {
		var last familyState
		w.ledger.with(func() {
			w.seen.shown[f] = w.ledger.latest()[f]
			last = w.ledger.history[f][w.seen.shown[f]].state
		})
		for i, state := range last {
			db, name := f.key(i)
			// A full disk only hides such a key.
			var at spot
			tx.db = db
			kind := tx.Kind(name)
			if tx.lookUp(&at, db, name); kind == None && state.kind != None && at.o == nil {
				w.seen.buried = append(w.seen.buried, burial{f, i, state})
			}
		}
		return nil
	})
}

func (w *worker) checkpoint() error {
	var before [simFamilies]int
	w.ledger.with(func() { before = w.ledger.latest() })
	err := w.life.engine.Checkpoint()
	for f := 0; f < simFamilies && err == nil; f++ {
		w.seen.synced[f], w.seen.shown[f] = max(w.seen.synced[f], before[f]), max(w.seen.shown[f], before[f])
	}
	return err
}

// pinch takes the disk below its floor for a checkpoint, which then rewrites the store.
func (w *worker) pinch() error {
	disk := w.life.from.disk
	defer w.life.engine.lookAtDisk()
	defer disk.SetCapacity(simdisk.Roomy)
	usage, _ := disk.GetDiskUsage("") // It never fails.
	disk.SetCapacity(int64(usage.UsedBytes + w.life.opts.MinFreeDisk*9/10))
	w.life.engine.lookAtDisk()
	_ = w.life.engine.disk.refuse() // It is for the effect.
	return w.checkpoint()
}

func (w *worker) transact(f family) error {
	return w.record(f, w.Run(Write, f.names(), func(tx *Tx) (err error) {
		for n := 1 + w.random.IntN(4); n > 0 && err == nil; n-- {
			err = w.change(tx, f)
		}
		return err
	}))
}

func (w *worker) dumpAndLoad(f family) error {
	state, err := w.life.observe(f)
	state = state.at(w.life.clock.now())
	from := slices.IndexFunc(state[:], func(k keyState) bool { return k.kind == Bloom || k.kind == Cuckoo })
	to := slices.Index(state[:], keyState{})
	if from < 0 || to < 0 || err != nil {
		return err
	}
	sourceDB, source := f.key(from)
	destDB, dest := f.key(to)
	for it, kind := ffkf.Iterator(0), filters.Kind(state[from].kind); ; {
		w.tx.db = sourceDB
		next, chunk, err := w.ScanDump(source, kind, it)
		if it = next; err != nil {
			return err
		} else if it == 0 {
			w.seen.synced[f] = w.seen.shown[f]
			return nil
		}
		w.tx.db = destDB
		if err := w.record(f, w.LoadChunk(dest, kind, it, chunk)); err != nil {
			return err
		}
	}
}

func (w *worker) export(opts ExportOptions) (pages [][]byte, err error) {
	_, err = w.StartExport(opts)
	for err == nil {
		var page []byte
		if page, err = w.ExportPage(nil); page == nil {
			break
		}
		pages = append(pages, page)
	}
	return pages, err
}

func (w *worker) importAll(opts ImportOptions, pages [][]byte, record func(error) error) error {
	err := w.StartImport(opts)
	for i := 0; i < len(pages) && err == nil; i++ {
		if _, err = w.ImportPage(pages[i]); err != nil || !w.life.engine.Restoring() {
			err = record(err)
		}
	}
	return err
}

// exportAndImport copies a family from one database into the other.
func (w *worker) exportAndImport(f family) error {
	from := w.random.IntN(2)
	pages, err := w.export(ExportOptions{DB: &simDatabases[from], Match: func(name []byte) bool {
		return slices.ContainsFunc(f.names(), func(own []byte) bool { return string(own) == string(name) })
	}})
	if err != nil {
		return err
	}
	return w.importAll(ImportOptions{ImportMode(w.random.IntN(2)), &simDatabases[1-from]}, pages, func(err error) error { return w.record(f, err) })
}

func (w *worker) flushOrRestore() error {
	flush := func(databases ...int) error {
		return w.recordAll(w.RunAll(Write, func(tx *Tx) error {
			for _, db := range databases {
				tx.Flush(db)
			}
			return nil
		}))
	}
	if w.random.IntN(2) == 0 {
		return flush(simDatabases[w.random.IntN(2)])
	}
	pages, err := w.export(ExportOptions{})
	if err == nil {
		err = flush(simDatabases[:]...)
	}
	if err != nil {
		return err
	}
	return w.importAll(ImportOptions{Mode: Restore}, pages, w.recordAll)
}
