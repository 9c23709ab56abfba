package engine

import "math"

// endOfTime is when a shard without deadlines is due.
const endOfTime = math.MaxInt64

// timers is a heap of the keys that have a deadline, with the earliest on top.
// It is not a container/heap, which would allocate for each key.
type timers []timer

// timer may be earlier than its key's deadline, so that putting a deadline off,
// as every use of a session does, moves nothing.
type timer struct {
	at Time
	o  *object
}

// schedule sets the deadline of a key that has been touched.
func (tx *Tx) schedule(at *spot, deadline Time) {
	o, t := at.o, &at.space().timers
	if deadline == o.deadline {
		return
	}
	switch at.space().changes.forgetTimer(o); {
	case deadline == Never:
		t.remove(int(o.timer))
		tx.recount.add(at.db, 0, -1)
	case o.deadline == Never:
		t.add(timer{deadline, o})
		tx.recount.add(at.db, 0, 1)
	case deadline < (*t)[o.timer].at:
		t.place(int(o.timer), timer{deadline, o})
	}
	o.deadline = deadline
	at.shard.noteDeadline(deadline)
}

func (s *shard) noteDeadline(deadline Time) {
	if deadline != Never && int64(deadline) < s.due.Load() {
		s.due.Store(int64(deadline))
	}
}

func (t *timers) add(added timer) {
	*t = append(*t, timer{})
	t.place(len(*t)-1, added)
}

func (t *timers) remove(i int) {
	last := len(*t) - 1
	moved := (*t)[last]
	(*t)[last], *t = timer{}, (*t)[:last]
	if i < last {
		t.place(i, moved)
	}
	if last < cap(*t)/4 {
		*t = append(timers(nil), *t...)
	}
}

// place fills the gap at i with a timer, which it moves up or down to where it belongs.
func (t *timers) place(i int, moving timer) {
	heap := *t
	for {
		next := 2*i + 1
		if next+1 < len(heap) && heap[next+1].at < heap[next].at {
			next++
		}
		if parent := (i - 1) / 2; i > 0 && moving.at < heap[parent].at {
			next = parent
		} else if next >= len(heap) || heap[next].at >= moving.at {
			break
		}
		heap[i] = heap[next]
		heap[i].o.timer, i = uint32(i), next
	}
	heap[i], moving.o.timer = moving, uint32(i)
}
