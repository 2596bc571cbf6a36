package app

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/offline"
	"github.com/outrigger-autoscaler/outrigger/pkg/report/inspect"
)

// SnapshotPath is where the inspect listener serves the planner's input.
const SnapshotPath = "/api/snapshot"

// serve opens the listeners, and returns what closes them.
func (a *app) serve(ctx context.Context) (stop func(), err error) {
	o := a.options
	metrics, err := listen(ctx, o.Address, a.reporter.Handler())
	if err != nil {
		return nil, fmt.Errorf("serve health and metrics: %w; choose another --address", err)
	}
	servers := []*http.Server{metrics}
	if o.InspectAddress != "" {
		mux := http.NewServeMux()
		mux.Handle("/", inspect.Handler(a.reporter.View, inspect.ConfigMap{Namespace: o.Namespace, Name: o.StatusConfigMap}))
		mux.Handle("GET "+SnapshotPath, inspect.Guard(http.HandlerFunc(a.serveSnapshot)))
		// Scaling does not depend on it, and with hostNetwork another program may have the port.
		if server, err := listen(ctx, o.InspectAddress, mux); err != nil {
			a.log.Warn("The status page and explain are off; choose another --inspect-address", "error", err)
		} else {
			servers = append(servers, server)
		}
	}
	return func() {
		for _, server := range servers {
			_ = server.Close()
		}
	}, nil
}

func listen(ctx context.Context, address string, handler http.Handler) (*http.Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	return server, nil
}

// serveSnapshot holds the loop only while pointers are copied, not while they are written out.
func (a *app) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	var snapshot *offline.Snapshot
	waiting := make(chan string, 1)
	select {
	case a.visits <- func(c *control.Controller) {
		if c.View().Waiting == "" {
			snapshot = offline.Capture(c.Input())
		}
		waiting <- c.View().Waiting
	}:
	case <-r.Context().Done():
		return
	}
	if what := <-waiting; what != "" {
		http.Error(w, "There is nothing to save yet: the autoscaler is waiting for "+what+". `autoscaler status` says why.", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := snapshot.Write(w); err != nil {
		a.log.Warn("A snapshot was cut short", "error", err)
		panic(http.ErrAbortHandler) // so that the caller does not take a part for the whole
	}
}
