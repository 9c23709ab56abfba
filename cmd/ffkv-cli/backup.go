package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/snapshot/backup"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

var backupVerb = verb{
	name: "backup", args: "FILE", summary: "Write all databases, at one point in time, to a file",
	details: "A server goes on taking writes. The file is compressed and checksummed.\nFILE may be - for standard output.",
	example: "backup monday.ffkb",
	shared:  whereFlags, tidies: true, declare: declareBackup,
}

var restoreVerb = verb{
	name: "restore", args: "FILE", summary: "Fill a new data directory, or a server with no keys, from a backup",
	details: "Nothing appears until every byte has been checked. FILE may be - for standard input.",
	example: "restore monday.ffkb --data-dir restored",
	shared:  restoreFlags, tidies: true, declare: plain(restore),
}

type backupReport struct {
	Keys  int    `json:"keys"`
	Bytes uint64 `json:"file_bytes"`
}

func (r backupReport) String() string {
	return fmt.Sprintf("backed up %s: %s", counted(r.Keys, "key"), size(r.Bytes))
}

func declareBackup(flags *pflag.FlagSet) action {
	var out output
	out.declare(flags)
	return func(ctx context.Context, o *options, args []string) (err error) {
		var report backupReport
		report.Bytes, err = out.writeDump(ctx, o, args[0], func(c *connection) (*exported, error) {
			x, err := c.exportKeys("backing up")
			if err == nil {
				report.Keys = x.keys
			}
			return x, err
		})
		if err == nil {
			o.report(report)
		}
		return err
	}
}

type restoreReport struct {
	Keys    int `json:"keys"`
	Expired int `json:"expired"`
}

func (r restoreReport) String() string {
	if r.Expired > 0 {
		return fmt.Sprintf("restored %s; %d more had expired", counted(r.Keys, "key"), r.Expired)
	}
	return "restored " + counted(r.Keys, "key")
}

func restore(ctx context.Context, o *options, args []string) error {
	if err := o.checkUnused(); err != nil {
		return err
	}
	file, err := openDump(ctx, args[0], "restoring")
	if err != nil {
		return err
	}
	defer file.close()
	if !backup.Holds(file.first) {
		return file.blame(errors.New("this is the file of one filter, not a backup: use import"))
	}
	report, err := o.restoreFrom(ctx, file.next)
	if err == nil {
		o.report(report)
	}
	return err
}

func (t *target) checkUnused() error {
	if t.dir == "" {
		return nil // A server says so itself.
	}
	err := engine.CheckUnused(vfs.Default, t.dir)
	if errors.Is(err, engine.ErrNotUnused) {
		return fmt.Errorf("%w; name a new directory, or reach a server that has no keys with -p", err)
	}
	return err
}

func (t *target) restoreFrom(ctx context.Context, pages ffkf.Source) (report restoreReport, err error) {
	err = t.writing(ctx, func(c *connection) error {
		imported, err := c.importKeys(pages, "RESTORE")
		report = restoreReport{imported.Copied, imported.Expired}
		return err
	})
	return report, err
}
