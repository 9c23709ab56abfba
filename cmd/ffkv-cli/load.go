package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/protocol/resp"
)

var loadVerb = verb{
	name: "load", args: "KEY FILE", summary: "Add a file's items to a filter",
	details: itemFileDetails + `
A new filter is sized from the file, and appears only when it is whole. A Cuckoo
filter gets a copy for each line. The exit status is 1 if any item was refused.`,
	example: "load seen users.csv.gz --column email --error 0.001",
	shared:  writeFlags, tidies: true, declare: declareLoad,
}

// A new filter is filled under another name, with a deadline in case this process is killed.
const (
	draftLifetime = "3600"
	renewalTime   = time.Minute
)

type load struct {
	flags          *pflag.FlagSet
	file           itemFile
	typeName       string
	rate, capacity float64

	report loadReport
	reason string // of the first refusal
}

type loadReport struct {
	Added   int64 `json:"added"`
	Present int64 `json:"already_present"`
	Refused int64 `json:"refused"`
	cuckoo  bool
}

func (r loadReport) String() string {
	if r.cuckoo {
		return fmt.Sprintf("added %d, refused %d", r.Added, r.Refused)
	}
	return fmt.Sprintf("added %d, already present %d, refused %d", r.Added, r.Present, r.Refused)
}

func declareLoad(flags *pflag.FlagSet) action {
	l := &load{flags: flags}
	flags.StringVar(&l.typeName, "type", bloomType.name, "a new filter's `TYPE`: bloom or cuckoo")
	flags.Float64Var(&l.rate, "error", 0, fmt.Sprintf("a new filter's highest false positive `RATE`; by default %g for Bloom and %g for Cuckoo",
		filters.DefaultBloomParams().ErrorRate, filters.DefaultCuckooParams().ErrorRate))
	flags.Float64Var(&l.capacity, "capacity", 0, "size a new filter for `N` items; by default those of the file")
	l.file.declare(flags)
	return l.run
}

func (l *load) settle(path string) error {
	if l.typeName != bloomType.name && l.typeName != cuckooType.name {
		return errors.New("--type is bloom or cuckoo")
	}
	if err := checkRate(l.rate); err != nil && l.flags.Changed("error") {
		return err
	}
	if err := checkCount("--capacity", l.capacity); err != nil && l.flags.Changed("capacity") {
		return err
	}
	return l.file.settle(l.flags, path)
}

func (l *load) run(ctx context.Context, o *options, args []string) (err error) {
	key, path := args[0], args[1]
	if err := l.settle(path); err != nil {
		return usageError(err, "load")
	}
	if l.file.input, err = openInput(ctx, path); err != nil {
		return err
	}
	defer l.file.close()
	err = o.writing(ctx, func(c *connection) error {
		kind, err := c.filterAt(key)
		switch {
		case errors.Is(err, errNoKey):
			return l.create(c, key)
		case err != nil:
			return err
		}
		return l.extend(c, key, kind)
	})
	if err != nil {
		return err
	}
	if o.report(l.report); l.report.Refused > 0 {
		return refusal{fmt.Errorf("%q refused %s: %s", key, counted(l.report.Refused, "item"), cmp.Or(l.reason, "it is full, see CF.STATS"))}
	}
	return nil
}

func (l *load) extend(c *connection, key string, kind filterType) error {
	stats, err := c.call(kind.prefix+"STATS", key)
	rate, _ := strconv.ParseFloat(stats.Field("error_rate"), 64) // It is a number unless err is set.
	switch {
	case err != nil:
		return err
	case l.flags.Changed("type") && l.typeName != kind.name:
		return refusal{fmt.Errorf("%q is a %s filter already; leave --type out, or name a new key", key, kind.name)}
	case l.flags.Changed("error") && l.rate < rate:
		return refusal{fmt.Errorf("%q exists, with the higher error rate %g; leave --error out, or name a new key", key, rate)}
	case l.flags.Changed("capacity"):
		warn(fmt.Sprintf("%q exists, so --capacity does not apply", key))
	}
	// Adds cannot be taken back, so a fault in the file had better show first.
	if !l.file.isStream() {
		if _, err := l.file.count(); err != nil {
			return err
		}
	}
	if err := l.fill(c, new(batcher), key, kind); err != nil {
		return fmt.Errorf("%w; %q is known to have had the first %s items (%v)",
			err, key, humanize.Comma(l.report.Added+l.report.Present+l.report.Refused), l.report)
	}
	return nil
}

func (l *load) create(c *connection, key string) (err error) {
	kind, capacity := bloomType, int64(l.capacity)
	if capacity == 0 {
		if capacity, err = l.file.count(); err != nil {
			return err
		}
	}
	draft := key + ":ffkv-partial:" + rand.Text()
	bloom, cuckoo := filters.DefaultBloomParams(), filters.DefaultCuckooParams()
	reserve := []string{"BF.RESERVE", draft, fmt.Sprint(cmp.Or(l.rate, bloom.ErrorRate)), fmt.Sprint(cmp.Or(capacity, bloom.Capacity))}
	if l.typeName == cuckooType.name {
		capacity = max(cmp.Or(capacity, cuckoo.Capacity), 2*cuckoo.BucketSize)
		kind, reserve = cuckooType, []string{"CF.RESERVE", draft, fmt.Sprint(capacity), "ERROR", fmt.Sprint(cmp.Or(l.rate, cuckoo.ErrorRate))}
	}
	renew, renewed := []string{"EXPIRE", draft, draftLifetime}, time.Now()
	if _, err := c.transact(reserve, renew); err != nil {
		return err
	}
	b := new(batcher)
	b.betweenBatches = func() (err error) {
		if time.Since(renewed) > renewalTime {
			if renewed, err = time.Now(), b.drain(); err == nil {
				_, err = c.call(renew...)
			}
		}
		return err
	}
	switch err = cmp.Or(l.fill(c, b, draft, kind), interrupted(c.ctx)); {
	case err != nil:
	case l.report.Added == 0:
		// That is what a failed export leaves, and a filter of it would answer "absent".
		err = refusal{fmt.Errorf("%s has no items, so %q was not made; %sRESERVE makes an empty filter", l.file.name, key, kind.prefix)}
	default:
		err = publishKey(c, draft, key)
	}
	if err != nil && !errors.Is(err, errNoReply) {
		_, _ = c.call("DEL", draft) // Otherwise it expires.
	}
	return err
}

func publishKey(c *connection, draft, key string) error {
	replies, err := c.transact([]string{"PERSIST", draft}, []string{"RENAMENX", draft, key})
	if err == nil && replies[1].Text != "1" {
		return refusal{fmt.Errorf("someone else has made %q meanwhile, and it is left as it is; load again to add to it", key)}
	}
	return err
}

func (l *load) fill(c *connection, b *batcher, key string, kind filterType) error {
	l.report.cuckoo = kind == cuckooType
	b.command = []string{kind.prefix + "INSERT", key, "NOCREATE", "ITEMS"}
	b.answer = func(_ []byte, reply *resp.Value) {
		switch reply.Text {
		case "1":
			l.report.Added++
		case "0":
			l.report.Present++
		default:
			if l.report.Refused++; reply.Type == resp.Error {
				l.reason = cmp.Or(l.reason, reply.Text)
			}
		}
	}
	return b.run(c, &l.file, newProgress("loading", l.file.size))
}
