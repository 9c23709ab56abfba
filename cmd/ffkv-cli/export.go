package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

var exportVerb = verb{
	name: "export", args: "KEY FILE", summary: "Write one filter to an FFKF file",
	details: "The file has the filter at one point in time, without its name or deadline.\nFILE may be - for standard output.",
	example: "export seen seen.ffkf",
	shared:  readFlags, tidies: true, declare: declareExport,
}

var importVerb = verb{
	name: "import", args: "KEY FILE", summary: "Make a filter from an FFKF file",
	details: "The key must be new, and appears only when it is whole. FILE may be - for standard input.",
	example: "import seen seen.ffkf",
	shared:  writeFlags, tidies: true, declare: plain(importFilter),
}

// filterReport is of an export or an import.
type filterReport struct {
	Key   userText `json:"key"`
	Type  string   `json:"type"`
	Bytes uint64   `json:"file_bytes"`
	verb  string
}

func (r filterReport) String() string {
	return fmt.Sprintf("%s the %s filter %v: %s", r.verb, r.Type, r.Key, size(r.Bytes))
}

func declareExport(flags *pflag.FlagSet) action {
	var out output
	out.declare(flags)
	return func(ctx context.Context, o *options, args []string) (err error) {
		report := filterReport{Key: userText(args[0]), verb: "exported"}
		report.Bytes, err = out.writeDump(ctx, o, args[1], func(c *connection) (*exported, error) {
			kind, err := c.filterAt(args[0])
			if report.Type = kind.name; err != nil {
				return nil, err
			}
			return c.exportFilter(kind, args[0])
		})
		if err == nil {
			o.report(report)
		}
		return err
	}
}

func (c *connection) exportFilter(kind filterType, key string) (*exported, error) {
	stats, err := c.call(kind.prefix+"STATS", key)
	if err != nil {
		return nil, err
	}
	total, _ := strconv.ParseInt(stats.Field("bytes"), 10, 64) // It is only for show.
	bar := newProgress("exporting", total)
	return &exported{keys: 1, next: bar.followingPages(scanDump(c, kind, key)), bar: bar}, nil
}

// scanDump asks for each page before it decodes the one before.
func scanDump(c *connection, kind filterType, key string) ffkf.Source {
	var verifier ffkf.Verifier
	ask := func(iterator string) error {
		c.Requests.Command(kind.prefix+"SCANDUMP", key, iterator)
		return cmp.Or(c.flush(), interrupted(c.ctx))
	}
	err := ask("0")
	return func() (page ffkf.Page, _ error) {
		if err != nil {
			return page, err
		}
		reply, replyErr := c.receive()
		if len(reply.Elements) != 2 {
			return page, cmp.Or(replyErr, errors.New("SCANDUMP has an unexpected reply"))
		}
		err = ask(reply.Elements[0].Text)
		data, decodeErr := ffkf.DecodeChunk([]byte(reply.Elements[1].Text))
		if decodeErr != nil {
			return page, decodeErr
		}
		if page, decodeErr = verifier.Add(data); page.Last() && err == nil {
			_, _ = c.receive() // The closing reply only frees the server's view.
		}
		return page, decodeErr
	}
}

func importFilter(ctx context.Context, o *options, args []string) error {
	key := args[0]
	file, err := openDump(ctx, args[1], "importing")
	if err != nil {
		return err
	}
	defer file.close()
	if backup.Holds(file.first) {
		return file.blame(errors.New("this is a backup, not the file of one filter: use restore"))
	}
	held, _, err := ffkf.Describe(file.first, filters.NoLimit)
	if err != nil {
		return file.blame(err)
	}
	kind := map[filters.Kind]filterType{filters.KindBloom: bloomType, filters.KindCuckoo: cuckooType}[held]
	err = o.writing(ctx, func(c *connection) error {
		if reply, err := c.call("EXISTS", key); err != nil || reply.Text != "0" {
			return cmp.Or(err, error(refusal{fmt.Errorf("%q exists, and is left as it is: import under a new name, and RENAME that", key)}))
		}
		var chunk []byte
		p := pipeline{connection: c, take: func() error { _, err := c.receive(); return err }}
		return p.sendPages(file.next, func(page ffkf.Page) {
			c.Requests.Array(4)
			c.Requests.BulkStrings(kind.prefix+"LOADCHUNK", key, fmt.Sprint(ffkf.IteratorFor(page.Dump, page.Index)))
			chunk = ffkf.AppendChunk(chunk[:0], page.Binary())
			c.Requests.Bulk(chunk)
		})
	})
	if err == nil {
		o.report(filterReport{userText(key), kind.name, file.read.n, "imported"})
	}
	return err
}
