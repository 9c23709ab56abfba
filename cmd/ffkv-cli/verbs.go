package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// verb is a job that takes more than one command, or none.
type verb struct {
	// args has a word for each argument.
	name, args, summary, details, example string
	// shared names the options of the program that bear on it.
	shared []string
	// tidies says that it has something to undo or to report when it is interrupted.
	tidies bool
	// declare adds its own options, and returns what runs it.
	declare func(flags *pflag.FlagSet) action
}

type action func(ctx context.Context, o *options, args []string) error

func plain(run action) func(*pflag.FlagSet) action { return func(*pflag.FlagSet) action { return run } }

var (
	placeFlags = []string{"host", "port", "url", "socket", "data-dir"}
	whereFlags = slices.Concat(placeFlags, loginFlags, []string{"tls", "sni"}, certificateFlags)
	readFlags  = append(slices.Clip(whereFlags), "database")
	writeFlags = slices.Concat(readFlags, localLimits)
	// A filter of any size is restored.
	restoreFlags = slices.Concat(whereFlags, localLimits[1:])

	verbs = []*verb{
		&loadVerb, &checkVerb, &exportVerb, &importVerb, &migrateVerb, &backupVerb, &restoreVerb, &verifyVerb, &inspectVerb, &salvageVerb, &planVerb,
		&hashPasswordVerb, &completionVerb,
	}
)

// findVerb heeds letter case, since some verbs are also commands of Redis.
func findVerb(name string) *verb {
	if i := slices.IndexFunc(verbs, func(v *verb) bool { return v.name == name }); i >= 0 {
		return verbs[i]
	}
	return nil
}

func verbList() string {
	list := "\nVerbs, each with its own --help:\n"
	for _, v := range verbs {
		list += fmt.Sprintf("  %-17s %s\n", v.name+" "+v.args, v.summary)
	}
	return list
}

func (o *options) flagsOf(v *verb) (*pflag.FlagSet, action) {
	flags := newFlags(v.name)
	run := v.declare(flags)
	for _, name := range slices.Concat(v.shared, []string{"json", "help"}) {
		flags.AddFlag(o.flags.Lookup(name))
	}
	return flags, run
}

func (o *options) runVerb(v *verb, args []string) error {
	flags, run := o.flagsOf(v)
	err := flags.Parse(args)
	o.flags.Visit(func(given *pflag.Flag) {
		if flags.Lookup(given.Name) == nil {
			err = fmt.Errorf("%s does not take --%s", v.name, given.Name)
		}
	})
	switch wanted := strings.Fields(v.args); {
	case err != nil:
	case o.help:
		o.print(fmt.Sprintf("Usage: ffkv-cli %s [OPTION...]\n\n%s.\n\n%s\n\nExample:\n  ffkv-cli %s\n\nOptions:\n%s",
			strings.TrimSpace(v.name+" "+v.args), v.summary, v.details, v.example, flagHelp(flags)))
		return nil
	case flags.NArg() > 0 && len(wanted) == 0: // It may be a password, or a URL with one.
		err = fmt.Errorf("%s takes no arguments, apart from options", v.name)
	case flags.NArg() > len(wanted):
		err = fmt.Errorf("%q is one argument too many for %s", flags.Arg(len(wanted)), v.name)
	case flags.NArg() < len(wanted):
		err = fmt.Errorf("%s needs %s", v.name, strings.Join(wanted, " and "))
	default:
		if err = o.settle(flags); err == nil && o.database() != "0" && flags.Lookup("database") == nil {
			err = fmt.Errorf("%s is of all databases, so the URL must not name one", v.name)
		}
	}
	if err != nil {
		return usageError(err, v.name)
	}
	ctx := context.Background()
	if v.tidies {
		ctx = trapSignals()
	}
	return run(ctx, o, flags.Args())
}

// report prints what a verb has done: as text, or as JSON by its fields.
func (o *options) report(r fmt.Stringer) {
	text := r.String()
	if o.json {
		encoded, _ := json.Marshal(r) // Reports have only text and finite numbers.
		text = string(encoded)
	}
	o.print(text + "\n")
}
