package protocol

// tally counts a session's commands, until the server does once for the batch.
type tally struct {
	calls    []int32 // by index
	commands []*command
	// only is the one command of the batch, or nil if it had several.
	only    *command
	counted bool
}

func (t *tally) add(c *command, n int) {
	if t.calls[c.index] == 0 {
		t.commands = append(t.commands, c)
	}
	t.calls[c.index] += int32(n)
}

func (s *session) handInTally() {
	t := &s.tally
	for _, c := range t.commands {
		s.server.calls[c.index].Add(int64(t.calls[c.index]))
		if t.calls[c.index] = 0; !t.counted {
			t.only, t.counted = c, true
		} else if t.only != c {
			t.only = nil
		}
	}
	t.commands = t.commands[:0]
}

// noteLatency comes when the replies of a batch have been sent.
func (s *session) noteLatency() {
	if m := s.server.metrics; m != nil && s.tally.counted {
		m.observe(s.tally.only, s.server.clock()-s.stopwatch.started)
	}
	s.tally.counted = false
}

func (s *Server) totalCalls() (total int64) {
	for i := range s.calls {
		total += s.calls[i].Load()
	}
	return total
}
