package app

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/report/inspect"
)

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
