package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/protocol/resp"
)

const mebibyte = 1 << 20

func scaleExperiments(capacity int) []experiment {
	return []experiment{
		replaying(capacity), checkpointing(capacity), manyFilters(capacity / 20),
		dumping(capacity, 1), dumping(capacity, 0.1), loadingLines(capacity), openingDirectory(),
	}
}

// requireItems looks up all that a server was filled with.
func (t staged) requireItems(f filter) error {
	finding := f.lookingUp()
	finding.answers = finding.answers[:1]
	t.verbs, t.shape = []verb{finding}, bulk
	_, err := t.run(t.items, nil)
	return err
}

func replaying(capacity int) experiment {
	w := bloom.lookups(bulk)
	w.filled = 0.5
	return experiment{[]figure{
		atMost("Log bytes for each Bloom item, in batches", 9),
		againstPeer(fmt.Sprintf("Restart after kill -9 with %s adds in the log, s", humanize.Comma(int64(capacity/2))), 0.2),
	}, everysec, true, func(ctx context.Context, s *server) ([]float64, error) {
		t, err := s.prepare(w, capacity)
		if err != nil {
			return nil, err
		}
		var logged int
		s.end(os.Kill)
		s.eachFile(func(file *os.File) {
			if extension := filepath.Ext(file.Name()); extension == ".log" || extension == ".aof" {
				data, readErr := io.ReadAll(file)
				logged, err = logged+len(bytes.TrimRight(data, "\x00")), errors.Join(err, readErr)
			}
		})
		took, startErr := s.restart(ctx, os.Kill)
		return []float64{float64(logged) / float64(t.items), took.Seconds()}, errors.Join(err, startErr, t.requireItems(bloom))
	}}
}

func manyFilters(filters int) experiment {
	w := workload{shape: deepPipelines, verbs: []verb{bloom.adding()}, keys: filters}
	return experiment{
		[]figure{againstPeer(fmt.Sprintf("Resident memory with %s filters made by one BF.ADD each, MiB", humanize.Comma(int64(filters))), 1.25)},
		everysec, true, func(_ context.Context, s *server) ([]float64, error) {
			t, err := s.prepare(w, filters)
			if err == nil {
				_, err = t.run(filters, nil)
			}
			status, statusErr := s.status()
			return []float64{float64(status.VmRSS) / mebibyte}, errors.Join(err, statusErr)
		},
	}
}

// dumping counts the bytes of the filter, not of its chunks.
func dumping(capacity int, filled float64) experiment {
	w := bloom.lookups(bulk)
	w.filled = filled
	speed := func(command string) figure {
		return figure{
			name: fmt.Sprintf("%s of a Bloom filter that is %g%% full, MB/s", command, 100*filled), target: "at least 200",
			met: func(ours, _ float64) bool { return ours >= 200 },
		}
	}
	return experiment{[]figure{speed("SCANDUMP"), speed("LOADCHUNK")}, everysec, true, func(_ context.Context, s *server) ([]float64, error) {
		t, err := s.prepare(w, capacity)
		if err != nil {
			return nil, err
		}
		size, err := s.filterBytes(bloom.key())
		conn, dialErr := s.dial(replyTime)
		if err = errors.Join(err, dialErr); err != nil {
			return nil, err
		}
		defer conn.Close()
		client := resp.NewClient(conn)
		var pages [][]resp.Value
		dumped, err := timed(func() error {
			for iterator := "0"; ; {
				page, err := succeeded(client.Do("BF.SCANDUMP", bloom.key(), iterator))
				if err != nil || page.Elements[0].Text == "0" {
					return err
				}
				pages, iterator = append(pages, page.Elements), page.Elements[0].Text
			}
		})
		err = errors.Join(err, s.do("DEL", bloom.key()))
		loaded, loadErr := timed(func() (err error) {
			for i := 0; i < len(pages) && err == nil; i++ {
				_, err = succeeded(client.Do("BF.LOADCHUNK", bloom.key(), pages[i][0].Text, pages[i][1].Text))
			}
			return err
		})
		return []float64{size / 1e6 / dumped, size / 1e6 / loaded}, errors.Join(err, loadErr, t.requireItems(bloom))
	}}
}

func (s *server) filterBytes(key string) (bytes float64, err error) {
	filter, err := newSubject(s.address, bloom, key, uuids, nil)
	if err != nil {
		return 0, err
	}
	err = filter.numbers("INFO", map[string]*float64{"Size": &bytes})
	return bytes, errors.Join(err, filter.conn.Close())
}
