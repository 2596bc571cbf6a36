package difftest

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
	"github.com/outrigger-autoscaler/outrigger/test/fixture/random"
)

var (
	cases     = flag.Int("cases", 12000, "how many pending pods to compare the feasible nodes of")
	firstSeed = flag.Int("seed", 0, "the seed of the first cluster")
)

// rules is those that the scheduler has too.
var rules = []fit.Rule{
	fit.Resource, fit.PodCount, fit.Cordon, fit.Taint, fit.NodeAffinity, fit.NodeFeature, fit.HostPort,
	fit.PodAffinity, fit.PodAntiAffinity, fit.OthersAntiAffinity, fit.TopologySpread, fit.TopologyLabel,
	fit.ClaimUnusable, fit.ClaimInUse, fit.VolumeAffinity, fit.VolumeZone, fit.VolumeBinding, fit.StorageCapacity,
	fit.DiskConflict, fit.AttachLimit, fit.DriverMissing, fit.DeviceClaim, fit.DevicePlace, fit.Devices,
}

func clusterCount() int { return (*cases + random.PendingPods - 1) / random.PendingPods }

// eachCluster has the scheduler judge the clusters, several at a time since it mostly waits for its informers.
func eachCluster(t *testing.T, first int, visit func(seed int, c *random.Cluster, want *verdict)) {
	var one sync.Mutex
	var group errgroup.Group
	group.SetLimit(12)
	for seed := first; seed < first+clusterCount() && !t.Failed(); seed++ {
		group.Go(func() error {
			want, err := schedule(t.Context(), random.Draw(uint64(seed)))
			if err == nil {
				one.Lock()
				defer one.Unlock()
				visit(seed, random.Draw(uint64(seed)), want)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestFeasibleNodesAreTheSchedulers(t *testing.T) {
	tally := tally{decided: map[fit.Rule]int{}}
	eachCluster(t, *firstSeed, func(seed int, c *random.Cluster, want *verdict) {
		got, trial := Simulate(c)
		for i, pod := range c.Pending {
			q := trial.Query(fixture.Record(pod))
			tally.add(q, trial.Hosts())
			for _, h := range trial.Hosts() {
				if slices.Contains(got[i], h.Name) != slices.Contains(want.feasible[i], h.Name) && !t.Failed() {
					manifest, _ := yaml.Marshal(pod)
					t.Errorf("-seed %d, node %s: the scheduler objects %q, the simulation %q, to\n%s", seed, h.Name, want.reasons[i][h.Name], q.Refusals(h), manifest)
				}
			}
		}
	})
	t.Log(tally.String())
	for _, rule := range rules {
		if tally.decided[rule] == 0 && !t.Failed() {
			t.Errorf("no case was decided by the rule %s", rule)
		}
	}
}

// tally counts cases, pairs of a pod and a node, and the cases in which a rule was the only objection to some node.
type tally struct {
	cases, pairs, feasible int
	decided                map[fit.Rule]int
}

func (t *tally) add(q *fit.Query, hosts []*fit.Host) {
	deciding := map[fit.Rule]bool{}
	for _, h := range hosts {
		switch refusals := q.Refusals(h); len(refusals) {
		case 0:
			t.feasible++
		case 1:
			deciding[refusals[0].Rule] = true
		}
	}
	t.cases, t.pairs = t.cases+1, t.pairs+len(hosts)
	for rule := range deciding {
		t.decided[rule]++
	}
}

func (t *tally) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d cases; of %d pairs of a pod and a node, %d are feasible. Cases decided by each rule:\n", t.cases, t.pairs, t.feasible)
	for _, rule := range slices.Sorted(maps.Keys(t.decided)) {
		fmt.Fprintf(&b, "%-22s %d\n", rule, t.decided[rule])
	}
	return b.String()
}
