// Command ffkv-cli is the client and the operator's tool of ffkv. It works
// against a server, or against a data directory that no server holds.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/completion"
	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/cmd/internal/private"
	"github.com/ffkv/ffkv/cmd/internal/version"
	"github.com/ffkv/ffkv/protocol"
)

const usage = `Usage: ffkv-cli [OPTION...] [COMMAND [ARG...]]
       ffkv-cli [OPTION...] VERB [ARG...] [OPTION...]

Run a command against an ffkv server, or against a data directory that no server
holds. Everything after the options is passed as typed. With no command, read one
a line from standard input, or from a prompt.

  ffkv-cli BF.ADD seen alice
  ffkv-cli --data-dir data -3 --json BF.INFO seen

Exit status: 0 on success; 1 on an error reply, a refused item or key, or damage;
2 on any other failure; 130 if interrupted.
`

// options are those of the program, which verbs share.
type options struct {
	target
	json, raw, noRaw, lastArgument, help, version bool

	flags *pflag.FlagSet
	// stdout keeps its first error for the last flush.
	stdout *bufio.Writer
}

func main() {
	private.Files()
	o := newOptions()
	err := o.run(os.Args[1:])
	if err = cmp.Or(o.stdout.Flush(), err); err != nil && !errors.Is(err, errReported) {
		warn(err.Error())
	}
	os.Exit(exitStatus(err))
}

func newOptions() *options {
	o := &options{local: new(config.Config), flags: newFlags("ffkv-cli"), stdout: bufio.NewWriterSize(os.Stdout, 64<<10)}
	flags := o.flags
	flags.SetInterspersed(false)
	flags.StringVarP(&o.host, "host", "h", protocol.DefaultHost, "server `HOST`")
	flags.StringVarP(&o.port, "port", "p", protocol.DefaultPort, "server `PORT`")
	flags.StringP("url", "u", "", "server `URL`: redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS")
	flags.StringVarP(&o.socket, "socket", "s", "", "the server's Unix socket, at this `PATH`")
	flags.String("user", "", "log in as this `USER`, with the password in "+passwordVariable+" unless one is given")
	flags.StringP("pass", "a", "", "log in with this `PASSWORD`, which others on the machine can see")
	flags.Bool("askpass", false, "ask for the password on the terminal")
	flags.BoolVar(&o.encrypted, "tls", false, "connect with TLS")
	flags.StringVar(&o.certificates.Authorities, "cacert", "", "trust the authorities in this `FILE`, instead of the system's")
	flags.StringVar(&o.certificates.Cert, "cert", "", "show the server the certificate in this `FILE`")
	flags.StringVar(&o.certificates.Key, "key", "", "`FILE` of that certificate's private key")
	flags.StringVar(&o.serverName, "sni", "", "the `NAME` that the server's certificate has, if not the host")
	flags.StringVar(&o.dir, "data-dir", "", "use the data in `DIR` instead of a server")
	settings := o.local.Flags()
	for _, name := range localLimits {
		limit := settings.Lookup(name)
		limit.Usage += ", where there is no server"
		flags.AddFlag(limit)
	}
	flags.StringP("database", "n", "0", "database `NUMBER`, from 0 to 15")
	flags.BoolVarP(&o.lastArgument, "stdin", "x", false, "read the command's last argument from standard input")
	flags.BoolVarP(&o.resp3, "resp3", "3", false, "use RESP3, which has booleans and maps")
	flags.BoolVar(&o.raw, "raw", false, "print bare values, as in a pipe")
	flags.BoolVar(&o.noRaw, "no-raw", false, "print types and escape control bytes, as on a terminal")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVar(&o.version, "version", false, "print the version")
	flags.BoolVar(&o.help, "help", false, "print this help")
	return o
}

func newFlags(name string) *pflag.FlagSet {
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SortFlags = false
	return flags
}

func (o *options) run(args []string) error {
	if len(args) == 2 && args[0] == completion.Request {
		line := completion.Split(args[1])
		line.Print(o.choices(line))
		return nil
	}
	if err := o.flags.Parse(args); err != nil {
		return usageError(err, "")
	}
	command := o.flags.Args()
	if v := findVerb(o.flags.Arg(0)); v != nil {
		return o.runVerb(v, command[1:])
	}
	if o.help {
		o.print(usage + verbList() + "\nOptions:\n" + flagHelp(o.flags) + "\nCommands:\n" + commandHelp(""))
		return nil
	}
	if o.version {
		o.print("ffkv-cli " + version.String() + "\n")
		return nil
	}
	if err := o.settle(o.flags); err != nil {
		return usageError(err, "")
	}
	s := &shell{options: o}
	defer s.disconnect()
	switch {
	case len(command) > 0:
		return s.runOne(command)
	case o.lastArgument:
		return usageError(errors.New("-x needs a command"), "")
	case isTerminal(os.Stdin) && isTerminal(os.Stdout):
		return s.runPrompt()
	}
	return s.runScript(os.Stdin)
}

// settle checks the options against each other, once all have been parsed.
func (o *options) settle(flags *pflag.FlagSet) error {
	if o.raw && o.noRaw || o.json && (o.raw || o.noRaw) {
		return errors.New("give only one of --raw, --no-raw and --json")
	}
	o.raw = o.raw || !o.noRaw && !isTerminal(os.Stdout)
	return o.target.settle(flags)
}

func usageError(err error, verb string) error {
	return fmt.Errorf("%w (see %s)", err, strings.TrimSpace(verb+" --help"))
}

func (o *options) print(text string) { _, _ = o.stdout.WriteString(text) }

// login finds that of a URL, which neither a message nor the history may show.
var login = regexp.MustCompile(`://\S*@`)

func warn(text string) {
	fmt.Fprintln(os.Stderr, "ffkv-cli:", oneLine(login.ReplaceAllString(text, "://...@")))
}

func isTerminal(file *os.File) bool { return isatty.IsTerminal(file.Fd()) }
