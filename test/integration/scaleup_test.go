//go:build integration

package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
	"github.com/outrigger-autoscaler/outrigger/test/process"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

// An m5.xlarge offers 3920m, so it holds four such pods and a small DaemonSet's.
const quarterNode = "900m"

func xlarge(name string, desired int) fakeaws.Group {
	return fakeaws.Group{Name: name, InstanceType: "m5.xlarge", Max: 20, Desired: desired}
}

// canary proves that the autoscaler has planned with all that came before it:
// each new pod needs a node of a group that nothing else uses.
type canary struct{ stack.Workload }

func newCanary() (*canary, fakeaws.Group) {
	group := xlarge("canary", 0)
	group.Tags = map[string]string{stack.TaintTag + "nvidia.com/gpu": ":NoSchedule"}
	group.InstanceType = "g4dn.xlarge"
	return &canary{stack.Workload{Name: "canary", GPUs: 1}}, group
}

func (c *canary) awaitPlan(w *world) {
	w.Helper()
	c.Replicas++
	w.deploy(c.Workload)
	w.eventually("the canary's node is asked for", func() bool { return w.Cloud.Group("canary").Desired >= c.Replicas })
}

func TestGroupsGrowFromZeroAndShrinkBack(t *testing.T) {
	gpu := fakeaws.Group{Name: "gpu", InstanceType: "g4dn.xlarge", Max: 5, Tags: map[string]string{stack.TaintTag + "nvidia.com/gpu": ":NoSchedule"}}
	w := newWorld(t, stack.Options{}, xlarge("general", 0), gpu)
	w.Cloud.AddGroup(fakeaws.Group{Name: "undiscovered", InstanceType: "m5a.xlarge", Max: 5})
	// The DaemonSet leaves room for three pods on a node, not four.
	w.must(w.DeployEverywhere(t.Context(), stack.Workload{Name: "agent", CPU: "400m"}))
	web := stack.Workload{Name: "web", Replicas: 12, CPU: quarterNode}
	train := stack.Workload{Name: "train", Replicas: 2, GPUs: 1}
	w.deploy(web, train)
	w.start("a", quickScaleDown...)

	w.run(web, train)
	w.boughtExactly("general", 4)
	w.boughtExactly("gpu", 2)
	w.boughtExactly("undiscovered", 0)
	w.awaitEvent("TriggeredScaleUp", "general")
	w.awaitStatus("autoscalerStatus: Running", "name: general")

	web.Replicas, train.Replicas = 0, 0
	w.deploy(web, train)
	w.settle(0)
	w.awaitDesired("general", 0)
	w.awaitDesired("gpu", 0)
	for _, call := range w.Cloud.Calls() {
		if call.Error != "" && slices.Contains(fakeaws.RecommendedPolicy, call.Action) {
			t.Errorf("AWS refused %+v", call)
		}
	}
}

// The minimal policy cannot read launch templates, so an empty group needs a launch configuration.
func TestTheMinimalPolicyIsEnough(t *testing.T) {
	w := newWorld(t, stack.Options{Policy: fakeaws.MinimalPolicy}, xlarge("templated", 1))
	w.Cloud.AddLaunchConfiguration("old", fakeaws.LaunchSpec{InstanceType: "m5.xlarge"})
	w.AddGroup(fakeaws.Group{Name: "configured", LaunchConfiguration: "old", Max: 5})
	web := stack.Workload{Name: "web", Replicas: 8, CPU: quarterNode, Group: "templated"}
	batch := stack.Workload{Name: "batch", Replicas: 5, CPU: quarterNode, Group: "configured"}
	w.start("a", quickScaleDown...)
	w.deploy(web, batch)
	w.run(web, batch)
	w.boughtExactly("templated", 2)
	w.boughtExactly("configured", 2)

	batch.Replicas = 0
	w.deploy(batch)
	w.settle(2, web)
}

func TestCapacityOnItsWayIsCounted(t *testing.T) {
	canary, canaryGroup := newCanary()
	w := newWorld(t, stack.Options{}, xlarge("general", 0), canaryGroup)
	w.Kubelets.HoldAt(kubelet.Unregistered)
	w.start("a")
	web := stack.Workload{Name: "web", CPU: quarterNode}
	for _, step := range []struct{ pods, nodes int }{{6, 2}, {8, 2}, {9, 3}} {
		web.Replicas = step.pods
		w.deploy(web)
		w.until("the pods exist", func(c stack.Census) bool { return len(c.Pods) == web.Replicas+canary.Replicas })
		w.awaitDesired("general", step.nodes)
		canary.awaitPlan(w)
		w.boughtExactly("general", step.nodes)
	}
	w.Kubelets.HoldAt(kubelet.Nowhere)
	w.run(web, canary.Workload)
	w.boughtExactly("general", 3)
}

func TestAKillAtAnyStageOfAScaleUpBuysNoExtraNode(t *testing.T) {
	for name, victim := range map[string]func(*stack.Replica) *process.Process{
		"autoscaler": func(r *stack.Replica) *process.Process { return r.Core },
		"awsproxy":   func(r *stack.Replica) *process.Process { return r.Proxy },
	} {
		t.Run(name, func(t *testing.T) { killAtEachStage(t, victim) })
	}
}

func killAtEachStage(t *testing.T, choose func(*stack.Replica) *process.Process) {
	canary, canaryGroup := newCanary()
	// A second group that would do, so that a need bought twice cannot hide behind an absolute size.
	w := newWorld(t, stack.Options{}, xlarge("general", 0), fakeaws.Group{Name: "dearer", InstanceType: "m5n.xlarge", Max: 20}, canaryGroup)
	w.Kubelets.HoldAt(kubelet.Unregistered)
	writing, killed := make(chan struct{}, 1), make(chan struct{})
	w.Cloud.SetFaults(fakeaws.Faults{Launches: []fakeaws.LaunchFault{{Quiet: true}}, Before: func(action string) {
		if action == setDesired && len(writing) == 0 {
			writing <- struct{}{}
			<-killed
		}
	}})
	web := stack.Workload{Name: "web", Replicas: 12, CPU: quarterNode}
	w.deploy(web)
	w.until("the pods exist", func(c stack.Census) bool { return len(c.Pods) == web.Replicas })
	victim := choose(w.start("a"))
	restart := func() {
		t.Helper()
		victim.Kill()
		w.must(victim.Start())
		canary.awaitPlan(w)
		w.boughtExactly("general", 3)
		w.boughtExactly("dearer", 0)
	}

	w.eventually("the request reaches AWS", func() bool { return len(writing) > 0 })
	victim.Kill() // so it never hears the answer
	close(killed)
	w.awaitDesired("general", 3)
	restart()

	w.Cloud.SetFaults(fakeaws.Faults{}) // instances, but no Nodes
	restart()

	w.Kubelets.HoldAt(kubelet.NotReady)
	w.until("the nodes register", func(c stack.Census) bool { return len(c.Nodes) == 3+canary.Replicas })
	restart()

	w.Kubelets.HoldAt(kubelet.Nowhere)
	w.run(web, canary.Workload)
	w.boughtExactly("general", 3)
	w.boughtExactly("canary", canary.Replicas)
}

func TestAStockOutFallsBackAndIsWithdrawn(t *testing.T) {
	cheap := fakeaws.Group{Name: "cheap", InstanceType: "m5a.xlarge", Max: 20}
	w := newWorld(t, stack.Options{LaunchDelay: 300 * time.Millisecond}, cheap, xlarge("dear", 0))
	w.Cloud.SetFaults(fakeaws.Faults{Launches: []fakeaws.LaunchFault{{InstanceType: "m5a.xlarge"}}})
	web := stack.Workload{Name: "web", Replicas: 8, CPU: quarterNode}
	w.deploy(web)
	w.start("a")

	w.run(web)
	w.boughtExactly("dear", 2)
	if len(w.requests("cheap")) == 0 {
		t.Error("the cheaper group was never asked")
	}
	w.awaitDesired("cheap", 0)
	w.awaitEvent("do not have sufficient m5a.xlarge capacity")
	w.awaitStatus("Backoff")
}

// Withdrawing the request would let AWS end a busy node as the late ones arrive.
func TestALateLaunchHarmsNoBusyNode(t *testing.T) {
	busy := fakeaws.Group{Name: "busy", InstanceType: "m5a.xlarge", Max: 20, Desired: 2}
	w := newWorld(t, stack.Options{}, busy, xlarge("dear", 0))
	w.Cloud.SetFaults(fakeaws.Faults{Launches: []fakeaws.LaunchFault{{Group: "busy"}}})
	web := stack.Workload{Name: "web", Replicas: 16, CPU: quarterNode}
	w.deploy(web)
	w.start("a", quickScaleDown...)
	before := w.run(web)
	if asked := w.requests("busy"); len(asked) == 0 || !slices.IsSorted(asked) || w.Cloud.Group("busy").Desired != 4 {
		t.Fatalf("the busy group was asked for %v; want 4, and no lowering", asked)
	}

	w.Cloud.SetFaults(fakeaws.Faults{})
	w.awaitDesired("busy", 2)
	if after := w.settle(4, web); !slices.Equal(podNames(before), podNames(after)) {
		t.Errorf("pods were replaced: %q became %q", podNames(before), podNames(after))
	}
}

func podNames(c stack.Census) (names []string) {
	for _, pod := range c.Pods {
		names = append(names, pod.Name)
	}
	return names
}
