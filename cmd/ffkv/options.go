package main

import (
	"errors"
	"fmt"
	"net"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
)

// mostOpenTables is enough for about 200 GiB.
const mostOpenTables = 16 << 10

// options are the arguments, and what the files that they name held when they were read.
type options struct {
	config.Config
	args                 []string
	settings, flags      *pflag.FlagSet
	file                 string
	help, version, check bool

	address *net.TCPAddr // or nil
	access  protocol.Access
}

func newOptions() *options {
	o := &options{flags: pflag.NewFlagSet("ffkv", pflag.ContinueOnError)}
	o.settings, o.flags.SortFlags = o.Flags(), false
	o.flags.AddFlagSet(o.settings)
	o.flags.StringVar(&o.file, "config", "", "HCL `FILE` of settings and users; flags win over it")
	o.flags.BoolVar(&o.check, "check", false, "only check the settings, the users and the certificates")
	o.flags.BoolVar(&o.version, "version", false, "print the version")
	o.flags.BoolVarP(&o.help, "help", "h", false, "print this help")
	return o
}

// readOptions reads no file if the arguments only ask for some text.
func readOptions(args []string) (o *options, err error) {
	o = newOptions()
	o.args = args
	if err := o.flags.Parse(args); err != nil {
		return nil, fmt.Errorf("%w (see --help)", err)
	}
	// An unset shell variable must not turn into a server that stores nothing, or asks for no certificate.
	o.flags.Visit(func(given *pflag.Flag) {
		if given.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", given.Name)
		}
	})
	switch {
	case o.help || o.version:
		return o, nil
	case o.flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q (see --help)", o.flags.Arg(0))
	case err == nil && o.file != "":
		err = o.LoadFile(o.file, o.settings)
	}
	if err != nil {
		return nil, err
	}
	var accessErr error
	o.address, err = o.Address()
	o.access, accessErr = o.Access()
	if o.Engine.Storage == engine.Hybrid {
		o.Engine.MaxOpenTables = min(protocol.DescriptorLimit()/4, mostOpenTables)
	}
	return o, errors.Join(err, accessErr, o.Engine.Check())
}
