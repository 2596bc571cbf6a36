// Package difftest compares Outrigger's scheduling simulation with the real kube-scheduler.
package difftest

import (
	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
	"github.com/outrigger-autoscaler/outrigger/test/fixture/random"
)

// Feasible has, for each pending pod of a cluster, the names of the nodes that it may run on, in order.
type Feasible [][]string

// Simulate returns Outrigger's answer, and the trial that gave it.
func Simulate(c *random.Cluster) (Feasible, *fit.Trial) {
	trial := fit.NewTrial(fixture.Cluster(c.Objects...))
	feasible := make(Feasible, len(c.Pending))
	for i, pod := range c.Pending {
		for host := range trial.Query(fixture.Record(pod)).Fitting() {
			feasible[i] = append(feasible[i], host.Name)
		}
	}
	return feasible, trial
}
