package main

import "slices"

// wideRows are other sizes, mixes and settings. None may be slower than the peer.
func wideRows() []workload {
	rows := slices.Concat(variedRows(), cuckooRows(), mixedRows())
	for i := range rows {
		rows[i].target, rows[i].timed = 1, rows[i].timed/2
	}
	return rows
}

// variedRows are adds and lookups with one thing changed.
func variedRows() (all []workload) {
	vary := func(name string, s shape, types []filter, change func(w *workload, r *reservation)) {
		for _, f := range types {
			for _, w := range []workload{f.adds(s), f.lookups(s)} {
				w.subject += ", " + name
				change(&w, &w.filters[0])
				all = append(all, w)
			}
		}
	}
	// shrink is for rows that are slow, or take much memory, for each item.
	shrink := func(w *workload, r *reservation, by float64) {
		w.timed, w.filled, r.share = w.timed/by, w.filled/by, r.share/by
	}
	onlyBloom := []filter{bloom}
	vary("8-byte items", hundreds, filterTypes, func(w *workload, r *reservation) { w.itemBytes = 8; shrink(w, r, 2) })
	vary("1 KiB items", hundreds, filterTypes, func(w *workload, r *reservation) { w.itemBytes = 1 << 10; shrink(w, r, 10) })
	vary("filters of 100 items", shallowPipelines, filterTypes, func(w *workload, r *reservation) {
		w.itemsPerKey, w.filled, r.share = 1000, 0.1*w.filled, 0.1
	})
	vary("40 times the capacity", hundreds, filterTypes, func(_ *workload, r *reservation) { r.share = 40 })
	vary("at 0.000001", hundreds, onlyBloom, func(w *workload, r *reservation) { r.rate = 0.000001; shrink(w, r, 4) })
	vary("grown 1,000 times", hundreds, filterTypes, func(w *workload, r *reservation) {
		// The peer's Cuckoo filter passes 10% of false positives then.
		w.timed, w.leeway, r.share, r.options = 2, 0.3, 0.001, []string{"EXPANSION", "2"}
		shrink(w, r, 10)
	})
	vary("in a window", hundreds, onlyBloom, func(w *workload, r *reservation) { w.ffkvOnly, r.options = true, []string{"WINDOW", "3600"} })
	vary("in transactions", shallowPipelines, onlyBloom, func(w *workload, _ *reservation) { w.inTransaction = true })
	for _, s := range []shape{hundreds, shallowPipelines, unpipelined} {
		vary("TLS and a user", s, onlyBloom, func(w *workload, _ *reservation) { w.secure, w.filled = true, w.filled/4 })
	}
	crowd := shape{"no pipeline", 1, 1, 1000, 0.02, everysec}
	vary("1,000 connections", crowd, onlyBloom, func(w *workload, _ *reservation) { w.filled /= 4 })
	return all
}

func cuckooRows() []workload {
	on := func(subject string, s shape, filled float64, v verb) workload {
		w := cuckoo.lookups(s)
		w.subject, w.filled, w.verbs = subject, filled, []verb{v}
		return w
	}
	lastTenth := hundreds
	lastTenth.timed = 0.2
	return []workload{
		on("Cuckoo add, the last tenth of the capacity", lastTenth, 0.9, cuckoo.adding()),
		on("Cuckoo delete", shallowPipelines, 0.25, deleting),
		on("Cuckoo count", shallowPipelines, 0.25, counting),
	}
}

func mixedRows() (all []workload) {
	// An odd number of keys gives each of them every command.
	all = append(all, workload{
		subject: "Adds and lookups of filters and sets, over 10,000 keys", shape: shallowPipelines, keys: 3333,
		filters: []reservation{{filter: bloom, share: 0.1}, {filter: cuckoo, share: 0.1}},
		fills:   []verb{bloom.adding(), cuckoo.adding(), setType.adding}, filled: 0.025,
		verbs: []verb{bloom.adding(), cuckoo.lookingUp(), setType.adding, bloom.lookingUp(), cuckoo.adding(), setType.lookingUp, bloom.lookingUp()},
	})
	for _, s := range []shape{shallowPipelines, unpipelined} {
		w := bloom.lookups(s.strict())
		w.subject, w.filled, w.verbs = "Bloom, 90% lookups and 10% adds", 0.25, append(slices.Repeat(w.verbs, 9), bloom.adding())
		all = append(all, w)
	}
	return all
}
