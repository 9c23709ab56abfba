// Command ffkv is a durable Bloom and Cuckoo filter server for Redis clients.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/cmd/internal/completion"
	"github.com/ffkv/ffkv/cmd/internal/private"
	"github.com/ffkv/ffkv/cmd/internal/version"
)

const usage = "Usage: ffkv [OPTION...]\n\nServe Bloom and Cuckoo filters, and exact data beside them, to Redis clients.\n" +
	"SIGHUP reloads the users and the certificates.\n\n"

func main() {
	if len(os.Args) == 3 && os.Args[1] == completion.Request {
		if line := completion.Split(os.Args[2]); strings.HasPrefix(line.Word, "-") {
			line.Print(completion.Flags(newOptions().flags))
		}
		return
	}
	switch o, err := readOptions(os.Args[1:]); {
	case err != nil:
		fmt.Fprintf(os.Stderr, "ffkv: %v\n", err)
		os.Exit(2)
	case o.help:
		fmt.Print(usage + o.flags.FlagUsages())
	case o.version:
		fmt.Println("ffkv", version.String())
	case o.check:
		fmt.Println("the settings are sound")
	default:
		run(o)
	}
}

func run(o *options) {
	private.Files()
	tuneThreads()
	logger := hclog.New(&hclog.LoggerOptions{Name: "ffkv", Level: o.LogLevel, JSONFormat: o.LogJSON})
	o.Engine.Logger = logger
	o.Engine.OnFatal = func(err error) {
		logger.Error("stopped", "error", err)
		os.Exit(1)
	}
	if err := newDaemon(o, logger).serve(); err != nil {
		o.Engine.OnFatal(err)
	}
	logger.Info("stopped")
}
