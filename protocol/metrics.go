package protocol

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// errorCodes are all that replies have. Each has a series from the start, so that its first error shows as a rise.
var errorCodes = []string{"ERR", "WRONGTYPE", "OOM", "NOSPACE", "LOADING", "IOERR", "NOAUTH", "WRONGPASS", "NOPERM", "EXECABORT", "NOPROTO"}

// metrics are a server's. No label has anything that a client chose, apart from the name of a command in the table.
type metrics struct {
	errors *prometheus.CounterVec
	// latencies go by the index of a command. The last is for batches of several.
	latencies []func() prometheus.Observer
}

func newMetrics(s *Server) *metrics {
	register := promauto.With(s.opts.Metrics)
	m := &metrics{errors: register.NewCounterVec(prometheus.CounterOpts{Name: "ffkv_errors_total", Help: "Error replies, by their code."}, []string{"code"})}
	for _, code := range errorCodes {
		m.errors.WithLabelValues(code)
	}
	latency := register.NewHistogramVec(prometheus.HistogramOpts{
		Name: "ffkv_reply_seconds", Help: "Time from reading a batch of commands until its replies are sent, the wait for the log included.",
		Buckets: []float64{.000025, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .1, .25, 1, 5},
	}, []string{"command"})
	addLatency := func(label string) {
		m.latencies = append(m.latencies, sync.OnceValue(func() prometheus.Observer { return latency.WithLabelValues(label) }))
	}
	counter := func(opts prometheus.CounterOpts, read func() int64) {
		register.NewCounterFunc(opts, func() float64 { return float64(read()) })
	}
	for _, c := range s.table.all {
		if addLatency(c.id()); c.runs() {
			counter(prometheus.CounterOpts{
				Name: "ffkv_commands_total", Help: "Commands that have run.", ConstLabels: prometheus.Labels{"command": c.id()},
			}, s.calls[c.index].Load)
		}
	}
	addLatency("mixed")
	counter(prometheus.CounterOpts{Name: "ffkv_slow_commands_total", Help: "Entries made in the slow log."},
		func() int64 { _, total := s.slowlog.read(); return total })
	counter(prometheus.CounterOpts{Name: "ffkv_connections_total", Help: "Connections that were accepted."}, s.lastID.Load)
	counter(prometheus.CounterOpts{Name: "ffkv_rejected_connections_total", Help: "Connections beyond max_connections."}, s.rejected.Load)
	register.NewGaugeFunc(prometheus.GaugeOpts{Name: "ffkv_connections", Help: "Open connections."}, func() float64 { return float64(s.accepted.Load()) })
	register.NewGauge(prometheus.GaugeOpts{Name: "ffkv_connections_limit", Help: "The most open connections."}).Set(float64(s.limits.Connections))
	return m
}

// countError takes nil for a server with no metrics.
func (m *metrics) countError(line string) {
	if m != nil {
		code, _, _ := strings.Cut(line, " ")
		m.errors.WithLabelValues(code).Inc()
	}
}

func (m *metrics) observe(only *command, took time.Duration) {
	i := len(m.latencies) - 1
	if only != nil {
		i = only.index
	}
	m.latencies[i]().Observe(took.Seconds())
}
