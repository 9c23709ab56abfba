// Command ffkv-cli runs one command against an ffkv server, or against a data
// directory that no server holds.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/cmd/internal/version"
	"github.com/ffkv/ffkv/protocol"
	"github.com/ffkv/ffkv/protocol/resp"
)

// The exit statuses.
const (
	exitOK         = 0
	exitErrorReply = 1
	exitFailure    = 2 // of usage or the connection
)

const usage = `Usage: ffkv-cli [OPTION...] COMMAND [ARG...]
       ffkv-cli plan --items N --error RATE

Run one command against an ffkv server, or against a data directory that no
server holds. Everything after the options is passed as typed. plan helps to
choose and size a filter.

  ffkv-cli BF.ADD seen alice
  ffkv-cli --data-dir data -3 --json BF.INFO seen

Exit status: 0 on success, 1 on an error reply, 2 on a usage or connection failure.

Options:
`

type options struct {
	target
	json, help, version bool
}

func main() {
	status, err := run(os.Args[1:], os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "ffkv-cli:", err)
	}
	os.Exit(status)
}

func (o *options) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("ffkv-cli", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.StringVarP(&o.host, "host", "h", protocol.DefaultHost, "server `HOST`")
	flags.StringVarP(&o.port, "port", "p", protocol.DefaultPort, "server `PORT`")
	flags.StringVar(&o.dir, "data-dir", "", "use the data in `DIR` instead of a server")
	limit := o.local.Flags().Lookup("max-filter-bytes")
	limit.Usage += ", with --data-dir or plan"
	flags.AddFlag(limit)
	flags.UintVarP(&o.db, "database", "n", 0, "database `NUMBER`, from 0 to 15")
	flags.BoolVarP(&o.resp3, "resp3", "3", false, "use RESP3, which has booleans and maps")
	flags.BoolVar(&o.json, "json", false, "print the reply as JSON")
	flags.BoolVar(&o.version, "version", false, "print the version")
	flags.BoolVar(&o.help, "help", false, "print this help")
	return flags
}

func run(args []string, stdout *os.File) (status int, err error) {
	o := options{target: target{local: new(config.Config)}}
	flags := o.flags()
	switch err = flags.Parse(args); {
	case err != nil:
	case o.help:
		return printed(stdout, usage+flags.FlagUsages()+commandList())
	case o.version:
		return printed(stdout, "ffkv-cli "+version.String()+"\n")
	case flags.NArg() == 0:
		err = errors.New("no command given")
	case flags.Arg(0) == "plan":
		return o.plan(flags, flags.Args()[1:], stdout)
	case flags.Changed("data-dir") && o.dir == "":
		err = errors.New("--data-dir is empty")
	case o.dir != "" && (flags.Changed("host") || flags.Changed("port")):
		err = errors.New("give either --data-dir or a server, not both")
	case o.dir == "" && flags.Changed("max-filter-bytes"):
		err = errors.New("--max-filter-bytes needs --data-dir; a server has its own limit")
	}
	if err != nil {
		return exitFailure, fmt.Errorf("%w (see --help)", err)
	}
	reply, err := o.do(flags.Args())
	if err != nil {
		return exitFailure, err
	}
	if reply.Type == resp.Bulk && protocol.Describe(flags.Args()).RepliesWithText {
		reply.Type = resp.Verbatim // RESP2 cannot say so.
	}
	return o.show(reply, stdout)
}

// show prints a reply. One that is an error and nothing else goes to standard
// error, except as JSON, so that a script never takes it for data.
func (o *options) show(reply resp.Value, stdout *os.File) (status int, err error) {
	var text string
	switch {
	case o.json:
		text = formatJSON(reply) + "\n"
	case reply.Type == resp.Error:
	case isatty.IsTerminal(stdout.Fd()):
		text = formatHuman(reply, "") + "\n"
	default:
		text = formatRaw(reply)
	}
	status, err = printed(stdout, text)
	if problem, found := reply.FirstError(); found && err == nil {
		return exitErrorReply, errors.New(escape(problem))
	}
	return status, err
}

func printed(stdout io.Writer, text string) (status int, err error) {
	if _, err := io.WriteString(stdout, text); err != nil {
		return exitFailure, err
	}
	return exitOK, nil
}

func commandList() string {
	var list strings.Builder
	list.WriteString("\nCommands:\n")
	for _, c := range protocol.Commands() {
		fmt.Fprintf(&list, "  %s\n      %s\n", c.Usage, c.Summary)
	}
	return list.String()
}
