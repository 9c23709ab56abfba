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

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/cmd/internal/version"
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
)

func main() {
	cfg := new(config.Config)
	settings := cfg.Flags()
	run, err := configure(cfg, settings, os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "ffkv: %v\n", err)
		os.Exit(2)
	}
	if !run {
		return
	}
	logger := hclog.New(&hclog.LoggerOptions{Name: "ffkv", Level: cfg.LogLevel})
	cfg.Engine.Logger = logger
	cfg.Engine.OnFatal = func(err error) {
		logger.Error("stopped", "error", err)
		os.Exit(1)
	}
	if err := serve(cfg, config.Settings(settings), logger); err != nil {
		cfg.Engine.OnFatal(err)
	}
	logger.Info("stopped")
}

// configure reports that there is nothing to run if the arguments only asked for some text.
func configure(cfg *config.Config, settings *pflag.FlagSet, args []string) (run bool, err error) {
	flags := pflag.NewFlagSet("ffkv", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.AddFlagSet(settings)
	file := flags.String("config", "", "HCL `FILE` of settings; flags win over it")
	showVersion := flags.Bool("version", false, "print the version")
	showHelp := flags.BoolP("help", "h", false, "print this help")
	if err := flags.Parse(args); err != nil {
		return false, fmt.Errorf("%w (see --help)", err)
	}
	switch {
	case *showHelp:
		fmt.Printf("Usage: ffkv [OPTION...]\n\nServe Bloom and Cuckoo filters, and exact data beside them, to Redis clients.\n\n%s", flags.FlagUsages())
		return false, nil
	case *showVersion:
		fmt.Println("ffkv", version.String())
		return false, nil
	case flags.NArg() > 0:
		return false, fmt.Errorf("unexpected argument %q (see --help)", flags.Arg(0))
	case flags.Changed("data-dir") && cfg.Engine.Dir == "":
		// An unset shell variable must not turn into a server that stores nothing.
		return false, errors.New("--data-dir is empty")
	case flags.Changed("config"):
		return true, config.LoadFile(*file, settings)
	}
	return true, nil
}

func serve(cfg *config.Config, settings map[string]string, logger hclog.Logger) error {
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
	logger.Info("ready", "address", listener.Addr(), "version", version.String(), "max_memory", humanize.IBytes(cfg.Engine.MaxMemory))
	server := protocol.NewServer(db, protocol.Options{
		Logger: logger, Limits: cfg.Limits, Version: version.String(), Settings: settings,
		OnShutdown: func() {
			stopSignals()
			select {} // The connection ends with the process, when the directory is free for the next.
		},
	})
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
