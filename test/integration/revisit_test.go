//go:build integration

package integration

import (
	"testing"

	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

// AWS's reads may trail a write, so the autoscaler distrusts a size that it has
// just replaced. In these tests the group truly returns to such a size.

// fullNodes is a workload whose every pod fills a node.
func fullNodes(n int) stack.Workload { return stack.Workload{Name: "web", Replicas: n, CPU: "3"} }

func (w *world) resizeTo(nodes int) {
	w.Helper()
	w.deploy(fullNodes(nodes))
	w.settle(nodes, fullNodes(nodes))
}

func TestARestartJustAfterReturningToASizeLaunchesNothingExtra(t *testing.T) {
	for name, test := range map[string]struct{ first, second, launches int }{
		"by a raise":      {first: 3, second: 1, launches: 5},
		"by terminations": {first: 1, second: 3, launches: 5},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{}, xlarge("general", test.first))
			w.resizeTo(test.first)
			r := w.start("a", quickScaleDown...)
			w.resizeTo(test.second)
			w.deploy(fullNodes(test.first))
			w.awaitDesired("general", test.first)
			r.Core.Kill()
			w.settle(test.first, fullNodes(test.first))

			w.must(r.Core.Start())
			w.resizeTo(test.second)
			w.launchedExactly(test.launches)
		})
	}
}

func TestAnOutsideResizeBackToTheOldSizeIsBelieved(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 3))
	w.resizeTo(3)
	w.start("a", quickScaleDown...)
	w.resizeTo(2)
	w.Cloud.UpdateGroup("general", func(g *fakeaws.Group) { g.Desired = 3 })
	w.resizeTo(1)
	w.launchedExactly(4)
}
