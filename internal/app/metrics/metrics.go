// Package metrics serves a mount's counters to Prometheus, and its health to a probe.
// No label or value comes from a table: labels are operations, errnos and a few fixed words.
package metrics

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

const namespace = "paimonfs"

// Server is the HTTP server of one mount.
type Server struct {
	config   Config
	http     *http.Server
	listener net.Listener
	tree     atomic.Pointer[tree.Tree] // nil until it is open

	durations *prometheus.HistogramVec
	errors    *prometheus.CounterVec
}

// Config says where to listen, and how to learn of the stores and the catalog.
type Config struct {
	Address string
	// Servers makes no request.
	Servers func() status.Servers
	// CheckHealth brings Servers up to date, and waits only briefly.
	CheckHealth func()
}

// Listen starts to serve. The caller must call Close.
func Listen(config Config) (*Server, error) {
	listener, err := net.Listen("tcp", config.Address)
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, listener: listener,
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "operation_duration_seconds", Help: "Time to answer a request of the kernel or an NFS client.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 11),
		}, []string{"op"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Name: "operation_errors_total", Help: "Requests that failed. ENOENT is an everyday answer.",
		}, []string{"op", "errno"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.durations, s.errors, statusCollector{s},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	routes.HandleFunc("GET /healthz", s.serveHealth)
	s.http = &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s, nil
}

// Address is where it listens.
func (s *Server) Address() net.Addr { return s.listener.Addr() }

// Close ends the server and its connections.
func (s *Server) Close() error { return s.http.Close() }

// Watch gives it the tree.
func (s *Server) Watch(t *tree.Tree) { s.tree.Store(t) }

// Observe is a tree.Operator's.
func (s *Server) Observe(op string, took time.Duration, errno syscall.Errno) {
	s.durations.WithLabelValues(op).Observe(took.Seconds())
	if errno != 0 {
		s.errors.WithLabelValues(op, cmp.Or(unix.ErrnoName(errno), "other")).Inc()
	}
}

// serveHealth gives no cause, since a server's message may name a table.
func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	s.config.CheckHealth()
	switch servers := s.config.Servers(); {
	case s.tree.Load() == nil:
		http.Error(w, "starting", http.StatusServiceUnavailable)
	case !servers.Storage.Healthy:
		http.Error(w, "storage is unhealthy; sys/status.json says why", http.StatusServiceUnavailable)
	case servers.Catalog != nil && !servers.Catalog.Healthy:
		http.Error(w, "the catalog is unhealthy; sys/status.json says why", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
