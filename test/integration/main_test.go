//go:build integration

// Package integration runs the real autoscaler and awsproxy against a real
// control plane and the stand-in for AWS. The tests take turns on one control
// plane; each has an AWS account and programs of its own.
package integration

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

var (
	plane    *controlplane.ControlPlane
	programs string
)

func TestMain(m *testing.M) {
	var err error
	if programs, err = stack.Programs(context.Background()); err == nil {
		plane, err = controlplane.Start(context.Background(), controlplane.Options{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer plane.Stop()
	m.Run()
}
