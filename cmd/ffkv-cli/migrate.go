package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
)

var migrateVerb = verb{
	name: "migrate", summary: "Copy keys of every type, with their deadlines, to another ffkv",
	details: `It copies all databases or, if -n or either URL names one, only that: by default
from 0, and into the same number. The source keeps its keys. A key that the target
has with the same digest and deadline is skipped, so it is safe to run again. One
that differs is a conflict, which makes the exit status 1.

The target's login is in its URL. With USER:@ there, the password is in
` + targetPasswordVariable + `. --cacert, --cert and --key hold for each server that has TLS.`,
	example: "migrate --to redis://10.0.0.2:6382 --match 'seen:*'",
	shared:  readFlags, tidies: true, declare: declareMigrate,
}

type migration struct {
	url, match string
	replace    bool
}

func declareMigrate(flags *pflag.FlagSet) action {
	m := new(migration)
	flags.StringVar(&m.url, "to", "", "the target's `URL`, as for -u")
	flags.StringVar(&m.match, "match", "*", "copy only the keys whose names fit this `GLOB`")
	flags.BoolVar(&m.replace, "replace", false, "swap a conflicting key's value and deadline for the source's, as one change")
	return m.run
}

func (m *migration) run(ctx context.Context, o *options, _ []string) error {
	to := target{certificates: o.certificates}
	if err := to.setURL(m.url); err != nil {
		return usageError(fmt.Errorf("migrate needs --to URL: %w", err), "migrate")
	}
	if o.flags.Lookup("tls").Changed && !to.encrypted {
		return usageError(errors.New("--tls is given, and the target's URL is not rediss://; for TLS to the source alone, name that with -u rediss://"), "migrate")
	}
	if err := to.complete(os.Getenv(targetPasswordVariable), "in the URL, or in "+targetPasswordVariable); err != nil {
		return usageError(err, "migrate")
	}
	choice, placing := []string{"MATCH", m.match}, []string(nil)
	if o.db != "" || to.db != "" {
		from := o.database()
		choice, placing = append(choice, "DB", from), []string{"DB", cmp.Or(to.db, from)}
		warn(fmt.Sprintf("copying only database %s, into database %s", from, placing[1]))
	}
	if m.replace {
		placing = append(placing, "REPLACE")
	}
	var report importReport
	err := to.writing(ctx, func(dest *connection) error {
		return o.reading(ctx, func(source *connection) error {
			x, err := source.exportKeys("migrating", choice...)
			if err != nil {
				return err
			}
			defer x.bar.end()
			if report, err = dest.importKeys(x.next, placing...); err != nil {
				return fmt.Errorf("%w; so far %v. Every copied key is whole, and another run skips those", err, report)
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	if o.report(report); report.Conflicts == 0 {
		return nil
	}
	for _, name := range report.Names {
		warn("conflict: " + name.String())
	}
	return refusal{errors.New("the target keeps " + counted(report.Conflicts, "key") + " with another value or deadline: give --replace to overwrite")}
}
