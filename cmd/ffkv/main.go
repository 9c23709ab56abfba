// Command ffkv is a durable Bloom and Cuckoo filter server for Redis clients.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/cmd/internal/version"
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
)

func main() {
	cfg, err := configure(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "ffkv: %v\n", err)
		os.Exit(2)
	}
	if cfg == nil {
		return
	}
	logger := hclog.New(&hclog.LoggerOptions{Name: "ffkv", Level: cfg.LogLevel})
	cfg.Engine.Logger = logger
	cfg.Engine.OnFatal = func(err error) {
		logger.Error("stopped", "error", err)
		os.Exit(1)
	}
	if err := serve(cfg, logger); err != nil {
		cfg.Engine.OnFatal(err)
	}
	logger.Info("stopped")
}

// configure returns nil if the arguments only asked for some text.
func configure(args []string) (*config.Config, error) {
	cfg := new(config.Config)
	settings, flags := cfg.Flags(), pflag.NewFlagSet("ffkv", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.AddFlagSet(settings)
	file := flags.String("config", "", "HCL `FILE` of settings; flags win over it")
	showVersion := flags.Bool("version", false, "print the version")
	showHelp := flags.BoolP("help", "h", false, "print this help")
	if err := flags.Parse(args); err != nil {
		return nil, fmt.Errorf("%w (see --help)", err)
	}
	switch {
	case *showHelp:
		fmt.Printf("Usage: ffkv [OPTION...]\n\nServe Bloom and Cuckoo filters to Redis clients.\n\n%s", flags.FlagUsages())
		return nil, nil
	case *showVersion:
		fmt.Println("ffkv", version.String())
		return nil, nil
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q (see --help)", flags.Arg(0))
	case flags.Changed("data-dir") && cfg.Engine.Dir == "":
		// An unset shell variable must not turn into a server that stores nothing.
		return nil, errors.New("--data-dir is empty")
	case flags.Changed("config"):
		return cfg, config.LoadFile(*file, settings)
	}
	return cfg, nil
}

func serve(cfg *config.Config, logger hclog.Logger) error {
	signals, stopSignals := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stopSignals()

	db, err := engine.Open(cfg.Engine)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cfg.Bind)
	if err != nil {
		return errors.Join(err, db.Close())
	}
	if cfg.Engine.Dir == "" {
		logger.Warn("volatile: with no --data-dir, everything is lost when ffkv stops")
	}
	logger.Info("ready", "address", listener.Addr(), "version", version.String())
	server := protocol.NewServer(db, logger)
	go server.Serve(listener)

	select {
	case <-signals.Done():
		logger.Info("stopping")
	case err = <-db.Failed():
	}
	stopSignals() // A second signal ends the process at once, which loses nothing acknowledged.
	server.Shutdown()
	return cmp.Or(err, db.Close())
}
