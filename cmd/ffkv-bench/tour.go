package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// tourSet is one Bloom filter or, with exact, a tenth as many strings and as many members of a set.
type tourSet struct {
	name    string
	exact   bool
	options []string // of the servers
}

func (s tourSet) String() string { return s.name }

func tourSets() []tourSet {
	return []tourSet{{name: "Filter"}, {name: "Strings and a set", exact: true}, {"Hybrid", true, []string{"--storage", "hybrid"}}}
}

// tour keeps its first error, and then does no more steps.
type tour struct {
	tourSet
	size    int
	servers []*server
	filled  []staged // if it is exact
	costs   []cost
	err     error
}

func (t *tour) path(name string) string { return filepath.Join(t.servers[0].dir, name) }

func (t *tour) run(ctx context.Context) {
	source, migrated, restored := t.servers[0], t.servers[1], t.servers[2]
	if t.exact {
		for _, e := range []exactType{stringType, setType} {
			filled, err := source.prepare(workload{shape: deepPipelines, fills: []verb{e.adding}, filled: 0.1, verbs: []verb{e.lookingUp}}, t.size)
			t.filled, t.err = append(t.filled, filled), errors.Join(t.err, err)
		}
	} else {
		t.err = errors.Join(writeItems(t.path("items"), t.size, asLine), source.do(slices.Concat([]string{"BF.RESERVE", bloom.key()}, bloom.reserve(0.000001, t.size))...))
		t.verb(ctx, "load", "-p", source.port, bloom.key(), t.path("items"))
		t.verb(ctx, "check", "-p", source.port, bloom.key(), t.path("items"), "--absent")
		t.verb(ctx, "export", "-p", source.port, bloom.key(), t.path("filter"))
		t.verb(ctx, "import", "-p", migrated.port, "-n", "1", bloom.key(), t.path("filter"))
	}
	t.verb(ctx, "migrate", "-p", source.port, "--to", "redis://"+migrated.address)
	t.verb(ctx, "backup", "-p", source.port, t.path("backup"))
	t.verb(ctx, "verify a backup", t.path("backup"))
	t.verb(ctx, "inspect a backup", t.path("backup"))
	t.verb(ctx, "restore to a server", "-p", restored.port, t.path("backup"))
	t.verb(ctx, "restore to a directory", t.path("backup"), "--data-dir", t.path("restored"))
	t.verb(ctx, "verify a directory", t.path("restored"))
	t.verb(ctx, "inspect a directory", t.path("restored"))
	t.verb(ctx, "salvage", t.path("restored"), "--data-dir", t.path("salvaged"))
	if t.err != nil {
		return
	}
	took, err := restored.restart(ctx, syscall.SIGTERM)
	status, statusErr := restored.status()
	t.costs, t.err = append(t.costs, cost{"the daemon's start", took.Seconds(), status.VmHWM}), errors.Join(err, statusErr)
	for _, s := range t.servers[1:] {
		t.err = errors.Join(t.err, t.requireData(s))
	}
}

func (t *tour) requireData(s *server) error {
	for _, filled := range t.filled {
		filled.server = s
		if _, err := filled.run(filled.items/10, nil); err != nil {
			return err
		}
	}
	if t.exact {
		return nil
	}
	filter, err := newSubject(s.address, bloom, bloom.key(), lines, nil)
	if err != nil {
		return err
	}
	filter.intact = t.size
	return errors.Join(filter.requirePresent(t.size/100), filter.conn.Close())
}

// verb runs the first word of a step. It watches the process's memory from outside, since the
// figure that the system reports at its end includes that of its parent.
func (t *tour) verb(ctx context.Context, step string, args ...string) {
	if t.err != nil {
		return
	}
	var output bytes.Buffer
	program := exec.CommandContext(ctx, t.servers[0].product.beside("ffkv-cli"), append(strings.Fields(step)[:1], args...)...)
	program.Stderr = &output
	c := cost{step: step}
	c.seconds, t.err = timed(func() error {
		if err := program.Start(); err != nil {
			return err
		}
		ended := make(chan error)
		go func() { ended <- program.Wait() }()
		for {
			status, _ := statusOf(program) // It may have ended.
			select {
			case err := <-ended:
				return err
			case <-time.After(2 * time.Millisecond):
				c.peak = max(c.peak, status.VmHWM)
			}
		}
	})
	if t.costs = append(t.costs, c); t.err != nil {
		t.err = fmt.Errorf("%s: %w\n%s", step, t.err, &output)
	}
}
