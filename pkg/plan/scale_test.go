package plan

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

// scaleShape is a cluster of 30 pods a node, and the pods that wait. Numbers are for 5,000 nodes.
type scaleShape struct {
	name                   string
	groups, pending, kinds int
	// replicas is the size of a bound workload.
	replicas int
	// ruled gives a third of all workloads zone spread or anti-affinity; stateful gives every pod a volume.
	ruled, stateful, hopeless bool
}

var scaleShapes = []scaleShape{
	{name: "one-pod", groups: 100, pending: 1, kinds: 1, replicas: 50},
	{name: "one-spread-pod", groups: 100, pending: 1, kinds: 1, replicas: 50, ruled: true},
	{name: "burst", groups: 100, pending: 10_000, kinds: 500, replicas: 50, ruled: true},
	{name: "500-groups", groups: 500, pending: 10_000, kinds: 500, replicas: 50, ruled: true},
	{name: "thousands-of-selectors", groups: 100, pending: 10_000, kinds: 5000, replicas: 10, ruled: true},
	{name: "every-pod-different", groups: 100, pending: 10_000, kinds: 10_000, replicas: 1},
	{name: "statefulsets", groups: 100, pending: 10_000, kinds: 500, replicas: 50, stateful: true},
	{name: "never-fit", groups: 100, pending: 10_000, kinds: 500, replicas: 50, hopeless: true},
}

var (
	scaleZones = []string{"a", "b", "c"}
	scaleTypes = []string{"m5.2xlarge", "c5.4xlarge", "r5.2xlarge", "m6i.4xlarge", "c6i.2xlarge", "r6i.4xlarge", "m5.8xlarge", "c5.9xlarge"}
)

// world has nodes with about one CPU left, or most of them if idle, and zones that follow the name order as subnets do.
func (s scaleShape) world(t testing.TB, nodes int, idle bool) *growWorld {
	w := newGrowWorld(t, 1)
	w.Config = shrinkInput().Config
	w.Config.Limits, w.Config.MaxNodesPerScaleUp = Limits{Cores: Range{Max: 1 << 40}, MemoryGiB: Range{Max: 1 << 40}}, nodes
	fixture.Add(w.Cluster, fixture.DaemonSet("logs", fixture.Requests("50m", "64Mi")), fixture.DaemonSet("network", fixture.Requests("25m", "32Mi")))
	zoneOf := func(node int) int { return node * len(scaleZones) / nodes }
	nameOf := func(node int) string { return fmt.Sprintf("node-%06d", node) }
	for i := range s.groups {
		group := w.group(fmt.Sprintf("group-%03d", i), scaleTypes[i/3%len(scaleTypes)], inZones(scaleZones[i%3]))
		group.Room, group.Spare = nodes, nodes
	}
	for i := range nodes {
		cores := map[bool]string{false: "10", true: "32"}[idle]
		fixture.Add(w.Cluster, fixture.Node(nameOf(i), cores, "64Gi", fixture.Zone(scaleZones[zoneOf(i)])), fixture.AttachLimit(nameOf(i), 64))
		group := w.Groups[i%(s.groups/3)*3+zoneOf(i)]
		group.Nodes = append(group.Nodes, Member{Name: nameOf(i), ListPrice: 0.5, Price: 0.5})
	}
	var first *model.Pod
	for i := range 30 * nodes {
		node, workload := i*7919%nodes, i/s.replicas
		if i%s.replicas > 0 && !s.stateful { // a copy takes a tenth of the time
			replica := *first
			replica.Name, replica.UID, replica.Node = fmt.Sprint(first.Name, "-", i), fmt.Sprintf("%036d", i), w.Cluster.Hosts()[node].Node.Name
			w.Cluster.Apply(model.Put[*model.Pod]{Record: &replica})
			continue
		}
		first = s.add(w, workload, i, scaleZones[zoneOf(node)], fixture.On(nameOf(node)),
			fixture.Requests(fmt.Sprint(100+workload*37%400, "m"), fmt.Sprint(200+workload%997, "Mi")))
	}
	if factor := nodes / 5000; s.pending > 1 && factor > 1 {
		s.pending, s.kinds = s.pending*factor, s.kinds*factor
	}
	for i := range s.pending {
		kind := i % s.kinds
		options := []fixture.PodOption{fixture.Refused(w.Now), fixture.Requests(fmt.Sprint(3500-kind*53%3000, "m"), fmt.Sprint(256+kind*131%8191, "Mi"))}
		if s.hopeless {
			options = append(options, []fixture.PodOption{fixture.Selects("pool", fmt.Sprint(kind)), fixture.Wants("example.com/absent", 1)}[kind%2])
		}
		if !idle {
			s.add(w, kind, 30*nodes+i, scaleZones[i/s.kinds%3], options...)
		}
	}
	return w
}

func (s scaleShape) add(w *growWorld, workload, serial int, zone string, options ...fixture.PodOption) *model.Pod {
	app := fmt.Sprint("app-", workload)
	name := fmt.Sprint(app, "-", serial)
	options = append(options, fixture.Labels("app", app), fixture.OwnedBy("ReplicaSet", app))
	switch {
	case s.stateful:
		options = append(options, fixture.Mounts(name), fixture.Labels("statefulset.kubernetes.io/pod-name", name), fixture.OwnedBy("StatefulSet", app))
		fixture.Add(w.Cluster, fixture.BoundClaim(name, name), fixture.Volume(name, zone))
	case s.ruled && workload%6 == 0:
		options = append(options, fixture.Spread(corev1.LabelTopologyZone, 1, "app", app))
	case s.ruled && workload%6 == 3:
		options = append(options, fixture.Avoids(corev1.LabelHostname, "app", app))
	}
	pod := fixture.Record(fixture.Pod(name, options...))
	w.Cluster.Apply(model.Put[*model.Pod]{Record: pod})
	return pod
}

func liveMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// atScale runs each shape at the largest size that Kubernetes supports, and at ten times that.
func atScale(b *testing.B, shapes []scaleShape, idle bool, run func(*testing.B, *growWorld)) {
	for _, nodes := range []int{5000, 50_000} {
		for _, shape := range shapes {
			b.Run(fmt.Sprint(nodes, "/", shape.name), func(b *testing.B) {
				w := shape.world(b, nodes, idle)
				live := liveMiB()
				b.ReportAllocs()
				run(b, w)
				b.ReportMetric(live, "live-MiB")
			})
		}
	}
}

func BenchmarkGrowAtScale(b *testing.B) {
	atScale(b, scaleShapes, false, func(b *testing.B, w *growWorld) {
		var growth *Growth
		for b.Loop() {
			growth = Grow(w.Input)
		}
		nodes, unserved := 0, 0
		for _, increase := range growth.Increases {
			nodes += increase.Nodes
		}
		for _, need := range growth.Needs {
			if need.Outcome == Unserved {
				unserved += len(need.Pods)
			}
		}
		b.ReportMetric(float64(nodes), "nodes")
		b.ReportMetric(float64(unserved), "unserved")
	})
}

// BenchmarkShrinkAtScale has every node under the threshold.
func BenchmarkShrinkAtScale(b *testing.B) {
	atScale(b, scaleShapes[2:7], true, func(b *testing.B, w *growWorld) {
		var shrinkage *Shrinkage
		for b.Loop() {
			shrinkage = Shrink(w.Input)
		}
		b.ReportMetric(float64(len(shrinkage.Unneeded)), "unneeded")
	})
}

// BenchmarkChurnAtScale replaces a hundred bound pods, then plans for one that waits.
func BenchmarkChurnAtScale(b *testing.B) {
	atScale(b, scaleShapes[1:2], false, func(b *testing.B, w *growWorld) {
		hosts, serial := w.Cluster.Hosts(), 0
		for b.Loop() {
			for range 100 {
				serial++
				old := hosts[serial%len(hosts)].Pods[0]
				fresh := *old
				fresh.Name = fmt.Sprint("next-", serial)
				w.Cluster.Apply(model.Delete[*model.Pod]{Key: old.PodKey})
				w.Cluster.Apply(model.Put[*model.Pod]{Record: &fresh})
			}
			Grow(w.Input)
		}
	})
}

func TestFloodOfPendingPodsIsPlannedInLittleMemory(t *testing.T) {
	w := scaleShape{groups: 3, pending: 8000, kinds: 40, replicas: 50, ruled: true}.world(t, 30, false)
	w.Config.MaxNodesPerScaleUp = 1000
	for _, group := range w.Groups {
		group.Room = 1000
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	growth := Grow(w.Input)
	runtime.ReadMemStats(&after)
	// All that is allocated bounds the peak, whenever the collector runs.
	if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; len(growth.Increases) == 0 || mib > 100 {
		t.Errorf("%d groups grow, after allocating %d MiB; want some, and at most 100", len(growth.Increases), mib)
	}
}
