package main

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

// stage is how far a node is through its life.
type stage int

const (
	ready stage = iota
	unneeded
	draining
	booting
	requested
)

// board is what the demo shows. It comes from AWS and the API server, not from the autoscaler's own account.
type board struct {
	rows             []row
	running, pending int
}

type row struct {
	group, instanceType string
	nodes               []stage // sorted
	pods                int
	dollars             float64 // per hour
}

func newBoard(cloud *fakeaws.Cloud, census stack.Census) board {
	b := board{running: census.CountPods(stack.Serving), pending: census.CountPods(stack.Pending)}
	for _, g := range groups {
		r := row{group: g.Name, instanceType: g.InstanceType}
		for _, i := range cloud.Instances(g.Name) {
			r.nodes = append(r.nodes, stageOf(i, census))
			r.pods += census.CountPods(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == i.ID && stack.Serving(pod) })
			r.dollars += cloud.Cost(i)
		}
		for desired := cloud.Group(g.Name).Desired; len(r.nodes) < desired; {
			r.nodes = append(r.nodes, requested)
		}
		slices.Sort(r.nodes)
		b.rows = append(b.rows, r)
	}
	return b
}

func stageOf(i fakeaws.Instance, census stack.Census) stage {
	at := slices.IndexFunc(census.Nodes, func(node corev1.Node) bool { return node.Name == i.ID })
	switch {
	case at < 0 || !kubelet.IsReady(&census.Nodes[at]):
		return booting
	case stack.Tainted(stack.RemovingTaint)(&census.Nodes[at]):
		return draining
	case stack.Tainted(stack.UnneededTaint)(&census.Nodes[at]):
		return unneeded
	}
	return ready
}
