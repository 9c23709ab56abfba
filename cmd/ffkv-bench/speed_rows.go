package main

var (
	bulk             = shape{"1,000 items a command", 1000, 1, 16, 1, everysec}
	hundreds         = shape{"100 items a command", 100, 1, 16, 0.5, everysec}
	deepPipelines    = shape{"pipelines of 256", 1, 256, 16, 0.25, everysec}
	shallowPipelines = shape{"pipelines of 32", 1, 32, 16, 0.15, everysec}
	unpipelined      = shape{"no pipeline, 50 connections", 1, 1, 50, 0.01, everysec}
	alone            = shape{"no pipeline, one connection", 1, 1, 1, 0.00025, everysec}
)

// adds go to an empty filter that is reserved for the capacity.
func (f filter) adds(s shape) workload {
	return workload{subject: f.name + " add", shape: s, filters: []reservation{{filter: f, share: 1}}, verbs: []verb{f.adding()}}
}

// lookups go to a full one.
func (f filter) lookups(s shape) workload {
	w := f.adds(s)
	w.subject, w.fills, w.filled, w.verbs = f.name+" lookup", w.verbs, 1, []verb{f.lookingUp()}
	return w
}

// targetRows have the speed that ffkv sets out to reach.
func targetRows() (all []workload) {
	add := func(w workload, target float64) {
		if w.target = target; target > 0 {
			all = append(all, w)
		}
	}
	for _, row := range []struct {
		shape       shape
		add, lookup [2]float64 // Bloom, Cuckoo
	}{
		{bulk, [2]float64{5, 3}, [2]float64{5, 4}},
		{hundreds, [2]float64{2, 1.8}, [2]float64{2, 1.8}},
		{deepPipelines, [2]float64{6, 5}, [2]float64{6, 6}},
		{shallowPipelines, [2]float64{2, 2}, [2]float64{2, 2}},
		{unpipelined, [2]float64{1, 1}, [2]float64{1, 1}},
		{shape: bulk.strict(), add: [2]float64{4, 3}},
		{shape: deepPipelines.strict(), add: [2]float64{5, 4}},
		{shape: unpipelined.strict(), add: [2]float64{1, 1}},
		{shape: alone.strict(), add: [2]float64{1.2, 1.2}},
	} {
		for i, f := range filterTypes {
			add(f.adds(row.shape), row.add[i])
			add(f.lookups(row.shape), row.lookup[i])
		}
	}
	for i, s := range []shape{shallowPipelines, unpipelined} {
		for _, e := range []exactType{stringType, hashType, setType} {
			target := [2]float64{1.5, 1}[i]
			add(workload{subject: e.name + " add", shape: s, verbs: []verb{e.adding}}, target)
			add(workload{subject: e.name + " lookup", shape: s, fills: []verb{e.adding}, filled: shallowPipelines.timed, verbs: []verb{e.lookingUp}}, target)
		}
	}
	return all
}
