package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// script is a world in a test. A broken rule fails the test, and a failed test shows the trace.
type script struct {
	*World
	t *testing.T
}

// play starts a scenario and lets the autoscaler finish its first reads.
func play(t *testing.T, s Scenario) script {
	w := begin(t, s)
	w.Run(time.Second)
	return w
}

func begin(t *testing.T, s Scenario) script {
	var trace strings.Builder
	s.Trace = &trace
	w := script{New(s), t}
	t.Cleanup(func() {
		if v := w.Violation(); v != nil {
			t.Error(v)
		}
		if t.Failed() {
			t.Log("\n" + trace.String())
		}
	})
	return w
}

func (w script) want(what string, got, want int) {
	w.t.Helper()
	if got != want {
		w.t.Errorf("at %s: %s = %d, want %d", w.Now(), what, got, want)
	}
}

func (w script) within(limit time.Duration, what string, done func() bool) {
	w.t.Helper()
	if !w.RunUntil(limit, done) {
		w.t.Fatalf("at %s: not within %s: %s", w.Now(), limit, what)
	}
}

func (w script) runsWithin(limit time.Duration, app string) {
	w.t.Helper()
	a := w.App(app)
	w.within(limit, "every pod of "+app+" runs", func() bool { return a.Running() == a.Replicas })
}

// launched checks the launches of every group, in the scenario's order.
func (w script) launched(want ...int) {
	w.t.Helper()
	for i, g := range w.groups {
		w.want("launches of "+g.Name, g.Launched, want[i])
	}
}

func (w *World) reported(kind control.DecisionKind, fragment string) int {
	return count(w.Decisions, func(d control.Decision) bool { return d.Kind == kind && strings.Contains(d.Message, fragment) })
}

// removing returns a node that has the removal taint, or nil.
func (w *World) removing() *node {
	if i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.marks.Removing != 0 }); i >= 0 {
		return w.nodes[i]
	}
	return nil
}

func prefer(t *testing.T, group string) []plan.PriorityTier {
	tiers, err := plan.ParsePriorities("{50: [" + group + "], 10: ['.*']}")
	if err != nil {
		t.Fatal(err)
	}
	return tiers
}

// large is a workload of which an m5.large holds one pod.
func large(name string, replicas int) Workload {
	return Workload{Name: name, Replicas: replicas, MilliCPU: 1500, MemoryMiB: 1024}
}
