package wal

import "fmt"

// always is a position that is never committed.
const always = ^Position(0)

// takeTurn runs work as the log's only writer, unless others commit pos first.
func (l *Log) takeTurn(pos Position, work func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.Committed(pos) {
		switch {
		case l.err != nil:
			return l.err
		case !l.writing:
			return l.write(work)
		case pos <= l.taken:
			l.riders.Wait()
		default:
			l.queue.Wait()
		}
	}
	return nil
}

// write is called with mu, and runs work without it.
func (l *Log) write(work func() error) error {
	l.writing = true
	l.mu.Unlock()
	err := work()
	l.mu.Lock()
	l.writing = false
	l.riders.Broadcast()
	l.queue.Signal() // It will write for the others.
	if err != nil {
		l.refuseWith(fmt.Errorf("write-ahead log failed: %w", err))
		if l.opts.OnFailure != nil {
			l.opts.OnFailure(l.err)
		}
	}
	return l.err
}

// refuseWith ends every wait, now and later, for what is not committed. It is called with mu.
func (l *Log) refuseWith(err error) {
	l.err = err
	l.queue.Broadcast()
}

// board makes riders of all who queue. It is called with mu, at most once in a turn.
func (l *Log) board() { l.taken, l.riders, l.queue = l.End(), l.queue, l.riders }
