package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

const pathDetails = "PATH is a data directory that no server holds, a backup or an FFKF file, or - for\nstandard input. Nothing is changed. The exit status is 1 if it is damaged."

var verifyVerb = verb{
	name: "verify", args: "PATH", summary: "Check every checksum of a directory, a backup or an FFKF file",
	details: pathDetails, example: "verify monday.ffkb",
	declare: plain(verify),
}

var inspectVerb = verb{
	name: "inspect", args: "PATH", summary: "List the keys of a directory, a backup or an FFKF file",
	details: pathDetails + "\nEqual values have equal digests. With --json, each key is an object on a line of its own.",
	example: "inspect monday.ffkb",
	declare: plain(inspect),
}

// contents sums up a sound directory or file.
type contents struct {
	Format string `json:"format"`
	Taken  string `json:"taken,omitzero"`
	Keys   int    `json:"keys"`
}

func (c contents) String() string {
	text := fmt.Sprintf("sound: %s with %s", c.Format, counted(c.Keys, "key"))
	if c.Taken != "" {
		text += ", taken " + c.Taken
	}
	return text
}

type keyReport struct {
	keyName
	Type     string `json:"type"`
	Length   uint64 `json:"length"`
	Bytes    uint64 `json:"bytes"`
	Deadline string `json:"deadline,omitzero"`
	Digest   string `json:"digest"`
}

const keyColumns = "%2v  %-6v  %11v  %11v  %-16v  %-24v  %v"

func (k keyReport) String() string {
	return fmt.Sprintf(keyColumns, k.DB, k.Type, k.Length, k.Bytes, k.Digest, k.Deadline, k.Key)
}

var typeNames = map[engine.Kind]string{
	engine.Bloom: bloomType.name, engine.Cuckoo: cuckooType.name, engine.String: "string", engine.Hash: "hash", engine.Set: "set",
}

func formatTime(t engine.Time) string {
	if t == engine.Never {
		return ""
	}
	return time.UnixMilli(int64(t)).UTC().Format("2006-01-02T15:04:05.000Z")
}

func verify(ctx context.Context, o *options, args []string) error {
	found, err := o.walk(ctx, args[0], nil)
	if err == nil {
		o.report(found)
	}
	return err
}

func inspect(ctx context.Context, o *options, args []string) error {
	titled := o.json
	found, err := o.walk(ctx, args[0], func(k engine.KeyInfo) {
		if !titled {
			o.print(fmt.Sprintf(keyColumns+"\n", "db", "type", "length", "bytes", "digest", "deadline", "key"))
			titled = true
		}
		o.report(keyReport{keyName{k.DB, userText(k.Name)}, typeNames[k.Kind], k.Length, k.Bytes, formatTime(k.Deadline), fmt.Sprintf("%016x", k.Digest)})
	})
	if err == nil && !o.json {
		o.report(found)
	}
	return err
}

// walk checks all of a directory or a file, and visits its keys unless visit is nil.
func (o *options) walk(ctx context.Context, path string, visit func(engine.KeyInfo)) (found contents, err error) {
	read := func(pages ffkf.Source, bar *progress) (engine.Time, error) {
		defer bar.end()
		if visit != nil && isTerminal(os.Stdout) {
			bar.end()
		}
		return engine.Inspect(pages, func(k engine.KeyInfo) {
			if found.Keys++; visit != nil {
				visit(k)
			}
		})
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
		found.Format, o.dir = "data directory", path
		err = o.reading(ctx, func(c *connection) (err error) {
			if visit == nil {
				found.Keys, err = c.startExport() // Opening it has checked everything.
				return err
			}
			x, err := c.exportKeys("reading")
			if err == nil {
				_, err = read(x.next, x.bar)
			}
			return err
		})
		return found, err
	}
	file, err := openDump(ctx, path, "reading")
	if err != nil {
		return found, err
	}
	defer file.close()
	if found.Format = "FFKF file"; backup.Holds(file.first) {
		found.Format = "backup"
	}
	taken, err := read(file.next, file.bar)
	found.Taken = formatTime(taken)
	return found, err
}
