package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// sendPages sends a command for each page of a dump.
func (p *pipeline) sendPages(next ffkf.Source, writeCommand func(ffkf.Page)) error {
	for {
		page, err := next()
		if err != nil {
			return cmp.Or(p.drain(), err)
		}
		if writeCommand(page); p.send() != nil || page.Last() {
			return p.drain()
		}
	}
}

// start opens an export or an import.
func (c *connection) start(command string, options []string) (resp.Value, error) {
	reply, err := c.call(append([]string{command, "START"}, options...)...)
	if strings.HasPrefix(reply.Text, "ERR unknown command") {
		return reply, fmt.Errorf("that server is not ffkv: it has no %s", command)
	}
	return reply, err
}

// exported is keys on their way out of a server.
type exported struct {
	// keys counts them without regard to a pattern.
	keys int
	next ffkf.Source
	bar  *progress
}

// startExport returns the count of keys.
func (c *connection) startExport(options ...string) (keys int, err error) {
	reply, err := c.start("FFKV.EXPORT", options)
	keys, _ = strconv.Atoi(reply.Text) // It is a number unless err is set.
	return keys, err
}

func (c *connection) exportKeys(doing string, options ...string) (x *exported, err error) {
	var reply resp.Value
	x = new(exported)
	x.keys, err = c.startExport(options...)
	if err == nil && isTerminal(os.Stderr) {
		reply, err = c.call("FFKV.EXPORT", "SIZE")
	}
	if err != nil {
		return nil, err
	}
	total, _ := strconv.ParseInt(reply.Text, 10, 64)
	x.bar = newProgress(doing, total)

	var verifier ffkf.Verifier
	var data []byte
	p := pipeline{connection: c, take: func() error {
		reply, err := c.receive()
		data = append(data[:0], reply.Text...)
		return err
	}}
	x.next = x.bar.followingPages(func() (ffkf.Page, error) {
		// A full pipeline takes a reply for each request. Those beyond the last page are null.
		for data = data[:0]; p.err == nil; {
			full := p.inFlight == pipelineDepth-1
			if c.Requests.Command("FFKV.EXPORT", "NEXT"); p.send() == nil && full {
				return verifier.Add(data)
			}
		}
		return ffkf.Page{}, p.err
	})
	return x, nil
}

// maxNamedConflicts bounds a report.
const maxNamedConflicts = 100

// importReport says what became of keys on their way into a server.
type importReport struct {
	Copied    int       `json:"copied"`
	Identical int       `json:"identical"`
	Expired   int       `json:"expired"`
	Conflicts int       `json:"conflicts"`
	Names     []keyName `json:"first_conflicts,omitzero"`
}

type keyName struct {
	DB  int      `json:"database"`
	Key userText `json:"key"`
}

func (k keyName) String() string { return fmt.Sprintf("%v in database %d", k.Key, k.DB) }

func (r importReport) String() string {
	return fmt.Sprintf("copied %d, identical %d, expired %d, conflicts %d", r.Copied, r.Identical, r.Expired, r.Conflicts)
}

func (c *connection) importKeys(next ffkf.Source, options ...string) (report importReport, err error) {
	if _, err := c.start("FFKV.IMPORT", options); err != nil {
		return report, err
	}
	p := pipeline{connection: c, take: func() error {
		reply, err := c.receive()
		if err != nil {
			return err
		}
		return report.add(reply)
	}}
	err = p.sendPages(next, func(page ffkf.Page) {
		c.Requests.Array(3)
		c.Requests.BulkStrings("FFKV.IMPORT", "NEXT")
		c.Requests.Bulk(page.Binary())
	})
	return report, err
}

func (r *importReport) add(reply resp.Value) (err error) {
	number := func(text string) int {
		n, numberErr := strconv.Atoi(text)
		err = errors.Join(err, numberErr)
		return n
	}
	r.Copied += number(reply.Field("copied"))
	r.Identical += number(reply.Field("identical"))
	r.Expired += number(reply.Field("expired"))
	if err != nil {
		return fmt.Errorf("FFKV.IMPORT has an unexpected reply: %w", err)
	}
	for _, conflict := range reply.Elements[len(reply.Elements)-1].Elements {
		if r.Conflicts++; r.Conflicts <= maxNamedConflicts && len(conflict.Elements) == 2 {
			r.Names = append(r.Names, keyName{number(conflict.Elements[0].Text), userText(conflict.Elements[1].Text)})
		}
	}
	return err
}
