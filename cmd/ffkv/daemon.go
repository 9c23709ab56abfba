package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"os/signal"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/net/netutil"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/cmd/internal/monitor"
	"github.com/ffkv/ffkv/cmd/internal/version"
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
)

// maxMonitors bounds the connections for metrics, which have their descriptors from the engine's share.
const maxMonitors = 32

type daemon struct {
	*options // of the start
	logger   hclog.Logger
	monitor  *monitor.Monitor
	server   *protocol.Server
}

func newDaemon(o *options, logger hclog.Logger) *daemon {
	return &daemon{options: o, logger: logger, monitor: monitor.New(logger)}
}

func (d *daemon) serve() error {
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)

	if err := d.serveMetrics(); err != nil {
		return err
	}
	db, err := openEngine(d.Engine, progressInterval)
	if err != nil {
		return err
	}
	// Until here, these signals end the process at once, which a recovery is built for.
	signals, stopSignals := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stopSignals()
	d.server = protocol.NewServer(db, d.serverOptions(db, stopSignals))
	if d.access.TLS != nil {
		d.monitor.WatchTLS(func() *tls.Config { return d.server.Access().TLS })
	}
	address, err := d.listen()
	if err != nil {
		d.server.Shutdown()
		return errors.Join(err, db.Close())
	}
	if d.Engine.Dir == "" {
		d.logger.Warn("volatile: with no --data-dir, everything is lost when ffkv stops")
	}
	d.announce(monitor.Ready, systemd.SdNotifyReady)
	d.logger.Info("ready", "address", address, "tls", d.access.TLS != nil, "unix_socket", cmp.Or(d.UnixSocket, "none"), "users", len(d.Users),
		"version", version.String(), "max_memory", humanize.IBytes(d.Engine.MaxMemory))

	for err == nil && signals.Err() == nil {
		select {
		case <-signals.Done():
		case err = <-db.Failed():
		case <-reloads:
			d.monitor.NoteReload(d.reload())
		}
	}
	d.announce(monitor.Stopping, systemd.SdNotifyStopping)
	d.logger.Info("stopping")
	stopSignals() // A second signal ends the process at once, which loses nothing acknowledged.
	d.server.Shutdown()
	return cmp.Or(err, db.Close())
}

func (d *daemon) serveMetrics() error {
	if d.MetricsBind == "" {
		return nil
	}
	listener, err := net.Listen("tcp", d.MetricsBind)
	if err != nil {
		return err
	}
	d.Engine.OnSync = d.monitor.NoteSync
	d.logger.Info("serving metrics", "address", listener.Addr().String())
	go func() {
		d.logger.Error("metrics have stopped", "error", d.monitor.Server().Serve(netutil.LimitListener(listener, maxMonitors)))
	}()
	return nil
}

func (d *daemon) serverOptions(db *engine.Engine, stop func()) protocol.Options {
	opts := protocol.Options{
		Logger: d.logger, Limits: d.Limits, Access: d.access, SlowTime: d.SlowTime, Version: version.String(), Settings: config.Settings(d.settings),
		LoopThreads: loopThreads(),
		OnShutdown: func() {
			stop()
			select {} // The connection ends with the process, when the directory is free for the next.
		},
	}
	if d.MetricsBind != "" {
		d.monitor.Watch(db)
		opts.Metrics = d.monitor
	}
	return opts
}

func (d *daemon) announce(state, toSystemd string) {
	d.monitor.SetState(state)
	if _, err := systemd.SdNotify(false, toSystemd); err != nil {
		d.logger.Warn("cannot tell systemd", "error", err)
	}
}

// reload takes all of the users and the certificates, or nothing.
func (d *daemon) reload() error {
	var closed int
	fresh, err := readOptions(d.args)
	if err == nil {
		closed, err = d.server.SetAccess(fresh.access)
	}
	if err != nil {
		d.logger.Error("not reloaded, so the users and the certificates are as before", "error", err)
		return err
	}
	running := config.Settings(d.settings)
	for name, value := range config.Settings(fresh.settings) {
		if value != running[name] {
			d.logger.Warn("a changed setting waits for a restart", "setting", name)
		}
	}
	d.logger.Info("reloaded", "users", len(fresh.Users), "closed_connections", closed)
	return nil
}
