package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/ffkv/ffkv/protocol/resp"
)

const subjectBatch = 1000

// subject is one filter whose accuracy is measured. It is given the first items
// of a sequence, so that all later ones are absent.
type subject struct {
	conn    net.Conn
	replies *bufio.Reader
	request resp.Writer
	item    []byte

	filter filter
	key    string
	items  itemKind

	offered int // items sent to be added
	added   int // those that answered 1
	// intact is how many were offered before the first refusal.
	intact int
}

// newSubject makes a filter with the arguments of RESERVE after the key or, with
// none, leaves that to the first add.
func newSubject(address string, f filter, key string, items itemKind, reserve []string) (*subject, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &subject{conn: conn, replies: bufio.NewReader(conn), filter: f, key: key, items: items}
	if len(reserve) > 0 {
		if _, err := s.do(f.prefix+"RESERVE", reserve...); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return s, nil
}

func (s *subject) close() error {
	_, err := s.do("DEL")
	return errors.Join(err, s.conn.Close())
}

func (s *subject) refused() bool { return s.intact < s.offered }

func (s *subject) send() error {
	if err := s.conn.SetDeadline(time.Now().Add(replyTime)); err != nil {
		return err
	}
	_, err := s.conn.Write(s.request.Buf)
	s.request.Buf = s.request.Buf[:0]
	return err
}

// do runs a command on the subject's key.
func (s *subject) do(name string, args ...string) (resp.Value, error) {
	s.request.Command(append([]string{name, s.key}, args...)...)
	if err := s.send(); err != nil {
		return resp.Value{}, err
	}
	return succeeded(resp.ReadValue(s.replies))
}

// numbers reads fields of the filter's INFO or STATS.
func (s *subject) numbers(command string, fields map[string]*float64) error {
	reply, err := s.do(s.filter.prefix + command)
	for name, value := range fields {
		if err == nil {
			*value, err = strconv.ParseFloat(reply.Field(name), 64)
		}
	}
	return err
}

// batch sends n items from first on, and returns how many answered 1 and how
// many came before the first refusal.
func (s *subject) batch(command []string, first, n int) (yes, intact int, err error) {
	s.request.Array(len(command) + n)
	s.request.BulkStrings(command...)
	for i := range n {
		s.item = s.items.append(s.item[:0], first+i)
		s.request.Bulk(s.item)
	}
	if err := s.send(); err != nil {
		return 0, 0, err
	}
	var answers int // The peer stops answering once a Bloom filter is full.
	header, err := s.replies.ReadString('\n')
	if header == "-Maximum expansions reached\r\n" { // The peer's full Cuckoo filter.
		return 0, 0, nil
	}
	if _, scanErr := fmt.Sscanf(header, "*%d", &answers); err != nil || scanErr != nil {
		return 0, 0, errors.Join(err, fmt.Errorf("unexpected reply %.200q", header))
	}
	intact = answers
	for i := range answers {
		switch line, err := s.replies.ReadSlice('\n'); {
		case err != nil:
			return 0, 0, err
		case string(line) == ":1\r\n":
			yes++
		case string(line) != ":0\r\n":
			intact = min(intact, i)
		}
	}
	return yes, intact, nil
}

// offer sends n more items, or stops with the batch that has a refusal.
func (s *subject) offer(n int) error {
	for end := s.offered + n; s.offered < end && !s.refused(); {
		size := min(subjectBatch, end-s.offered)
		yes, intact, err := s.batch(s.filter.addMany(s.key), s.offered, size)
		if err != nil {
			return err
		}
		s.offered, s.added, s.intact = s.offered+size, s.added+yes, s.intact+intact
	}
	return nil
}

// fill goes on until the filter counts so many items, or refuses one. A Bloom
// filter does not count its false positives.
func (s *subject) fill(items int) (err error) {
	for s.added < items && !s.refused() && err == nil {
		err = s.offer(items - s.added)
	}
	return err
}

// requirePresent looks up the items that were added: all, or about most of them, evenly spread.
func (s *subject) requirePresent(most int) error {
	for first := 0; first < s.intact; first += subjectBatch * max(1, s.intact/most) {
		n := min(subjectBatch, s.intact-first)
		if yes, _, err := s.batch(s.filter.lookupMany(s.key), first, n); err != nil {
			return err
		} else if yes < n {
			return fmt.Errorf("%d false negatives among items %d to %d", n-yes, first, first+n-1)
		}
	}
	return nil
}

// sample is a count of false positives.
type sample struct{ hits, probes int }

func (s sample) rate() float64 { return float64(s.hits) / float64(s.probes) }

// probe looks up absent items until there are enough hits, or the most probes are spent.
func (s *subject) probe(enough, most int) (found sample, err error) {
	for found.hits < enough && found.probes < most && err == nil {
		var yes int
		yes, _, err = s.batch(s.filter.lookupMany(s.key), s.offered+found.probes, subjectBatch)
		found = sample{found.hits + yes, found.probes + subjectBatch}
	}
	return found, err
}
