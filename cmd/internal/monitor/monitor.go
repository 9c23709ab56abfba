// Package monitor serves a daemon's metrics and health over HTTP.
package monitor

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ffkv/ffkv/cmd/internal/version"
)

// The states of a daemon.
const (
	Recovering = "recovering"
	Ready      = "ready"
	Stopping   = "stopping"
)

// Monitor is there before the engine, so that a long recovery shows as alive and not ready.
type Monitor struct {
	*prometheus.Registry
	register promauto.Factory
	logger   hclog.Logger
	state    atomic.Pointer[string]

	syncs        prometheus.Histogram
	reloadFailed prometheus.Gauge
}

// New returns the monitor of a daemon that is recovering.
func New(logger hclog.Logger) *Monitor {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m := &Monitor{Registry: registry, register: promauto.With(registry), logger: logger}
	m.SetState(Recovering)
	m.register.NewGauge(prometheus.GaugeOpts{
		Name: "ffkv_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	m.flag("ffkv_ready", "1 while the daemon serves clients.", func() bool { return *m.state.Load() == Ready })
	m.reloadFailed = m.register.NewGauge(prometheus.GaugeOpts{Name: "ffkv_reload_failed", Help: "1 if the last SIGHUP was refused."})
	m.syncs = m.register.NewHistogram(prometheus.HistogramOpts{
		Name: "ffkv_wal_sync_seconds", Help: "Time that syncs of the log take.", Buckets: prometheus.ExponentialBuckets(.00005, 2.5, 13),
	})
	return m
}

// SetState decides what /readyz answers.
func (m *Monitor) SetState(state string) { m.state.Store(&state) }

// NoteSync is for the engine's OnSync.
func (m *Monitor) NoteSync(took time.Duration) { m.syncs.Observe(took.Seconds()) }

// NoteReload takes the result of one.
func (m *Monitor) NoteReload(err error) { m.reloadFailed.Set(oneIf(err != nil)) }

// Server returns one for the three paths. Its limits keep stuck clients from taking what the daemon's own need.
func (m *Monitor) Server() *http.Server {
	const patience, scrapes = 30 * time.Second, 4
	paths := http.NewServeMux()
	paths.Handle("GET /metrics", promhttp.HandlerFor(m, promhttp.HandlerOpts{MaxRequestsInFlight: scrapes}))
	paths.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	paths.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		state := *m.state.Load()
		if state != Ready {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, state+"\n") // The client may be gone.
	})
	server := &http.Server{
		Handler: paths, ReadTimeout: patience / 6, WriteTimeout: patience, MaxHeaderBytes: 16 << 10,
		ErrorLog: m.logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	server.SetKeepAlivesEnabled(false)
	return server
}

func (m *Monitor) gauge(name, help string, read func() float64) {
	m.register.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

func (m *Monitor) flag(name, help string, read func() bool) {
	m.gauge(name, help, func() float64 { return oneIf(read()) })
}

func (m *Monitor) counter(name, help string, read func() uint64) {
	m.register.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
