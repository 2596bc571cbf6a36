//go:build e2e

// Package e2e installs Outrigger as users do, and watches it only through Helm,
// the Kubernetes API and the AWS API. docs/end-to-end.md describes the set-ups.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// A setup is a running cluster, which KUBECONFIG names, and an AWS emulator.
type setup struct {
	node     string // the one node that really runs pods
	host     string // an address of this process that those pods can reach
	emulator string // URL
}

var suite struct {
	setup
	client  kubernetes.Interface
	cloud   *cloud
	gate    *gate
	gateURL string
}

func TestMain(m *testing.M) {
	// Nothing is stopped on the way out: isolate.sh and kind.sh remove it all.
	if err := start(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
	m.Run()
}

func start(ctx context.Context) (err error) {
	switch name := os.Getenv("E2E_SETUP"); {
	case name == "kind":
		suite.setup = setup{node: os.Getenv("E2E_NODE"), host: os.Getenv("E2E_HOST"), emulator: os.Getenv("E2E_EMULATOR")}
	case os.Getenv("E2E_ISOLATED") != "":
		suite.setup, err = startLocal(ctx, name == "kubelet")
	default:
		err = errors.New("run make e2e, make e2e-kubelet or make e2e-kind")
	}
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	if suite.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if suite.cloud, err = startCloud(ctx, suite.emulator, suite.client); err != nil {
		return err
	}
	if suite.gate, err = newGate(suite.emulator, suite.cloud.noteTermination); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(suite.host, "0"))
	if err != nil {
		return err
	}
	suite.gateURL = "http://" + listener.Addr().String()
	go http.Serve(listener, suite.gate) //nolint:errcheck // It serves until the process ends.
	return nil
}
