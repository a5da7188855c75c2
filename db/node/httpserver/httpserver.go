// Package httpserver serves a real process's /healthz, Prometheus /metrics and profiles, and any other routes
// that its caller mounts. It is an adapter, which the simulator does not run.
package httpserver

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freshet-db/freshet/db/node"
)

// A Route is a handler and the pattern, as http.ServeMux takes it, of the requests that it serves.
type Route struct {
	Pattern string
	Handler http.Handler
}

// Serve answers on an address until stop is called, and returns the address that it got.
// Encryption may be nil.
func Serve(address string, encryption *tls.Config, n *node.Node, mounted ...Route) (bound string, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", nil, err
	}
	if encryption != nil {
		listener = tls.NewListener(listener, encryption)
	}
	routes := http.NewServeMux()
	for _, route := range mounted {
		routes.Handle(route.Pattern, route.Handler)
	}
	routes.Handle("GET /metrics", promhttp.HandlerFor(metricsOf(n), promhttp.HandlerOpts{}))
	routes.Handle("GET /debug/pprof/profile", onlyLocal(http.HandlerFunc(pprof.Profile)))
	routes.Handle("GET /debug/pprof/heap", onlyLocal(pprof.Handler("heap")))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := n.Health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // the client may have gone
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	return listener.Addr().String(), func() { _ = server.Close() }, nil
}

// metricsOf returns the node's metrics, together with those of Go's runtime and of the process.
func metricsOf(n *node.Node) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, metric := range n.Metrics() {
		options := prometheus.Opts{Namespace: "freshet", Name: metric.Name, Help: metric.Help}
		if metric.Counter {
			registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts(options), metric.Value))
		} else {
			registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts(options), metric.Value))
		}
	}
	return registry
}
