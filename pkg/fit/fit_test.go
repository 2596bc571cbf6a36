package fit_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	f "github.com/outrigger-autoscaler/outrigger/test/fixture"
)

const (
	zone     = corev1.LabelTopologyZone
	hostname = corev1.LabelHostname
)

type objects = []runtime.Object

func pod(options ...f.PodOption) *corev1.Pod { return f.Pod("subject", options...) }

func node(options ...f.NodeOption) *corev1.Node {
	return f.Node("n", "4", "16Gi", append(options, f.Zone("a"))...)
}

func nominated(node string) f.PodOption {
	return func(p *corev1.Pod) { p.Status.NominatedNodeName = node }
}

func TestRefusalsNameTheirFigures(t *testing.T) {
	web := f.Labels("app", "web")
	onePod := f.BoundClaim("data", "pv")
	onePod.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	for want, c := range map[string]struct {
		pod     *corev1.Pod
		cluster objects
	}{
		"needs 1500m cpu, and 1 is free":              {pod(f.Requests("1500m", "0")), objects{node(), f.Pod("p", f.On("n"), f.Requests("3", "0"))}},
		"needs 2 cpu, and 1 is free":                  {pod(f.Requests("2", "0")), objects{node(), f.Pod("p", nominated("n"), f.Requests("3", "0"))}},
		"needs 17Gi memory, and 16Gi is free":         {pod(f.Requests("1", "17Gi")), objects{node()}},
		"needs 1 nvidia.com/gpu, and 0 is free":       {pod(f.Wants("nvidia.com/gpu", 1)), objects{node()}},
		"the node runs its limit of 1 pods":           {pod(), objects{node(f.Offers("pods", 1)), f.Pod("p", f.On("n"))}},
		"the node is cordoned":                        {pod(), objects{node(f.Cordoned)}},
		"does not tolerate the taint gpu:NoSchedule":  {pod(), objects{node(f.Tainted("gpu"))}},
		"needs a node with team=x (the node has y)":   {pod(f.Selects("team", "x")), objects{node(f.NodeLabels("team", "y"))}},
		"host port 80/TCP is taken":                   {pod(f.HostPort(80)), objects{node(), f.Pod("p", f.On("n"), f.HostPort(80))}},
		"its volume claim data does not exist":        {pod(f.Mounts("data")), objects{node()}},
		"needs a node with the topology label a/rack": {pod(f.Spread("a/rack", 1, "app", "web")), objects{node()}},
		"must run near pods matching app=web on the node, and there is none": {
			pod(f.Joins(hostname, "app", "web")), objects{node()},
		},
		"must avoid pods matching app=web on the node, and finds 1": {
			pod(f.Avoids(hostname, "app", "web")), objects{node(), f.Pod("p", f.On("n"), web)},
		},
		"other pods (1) keep away pods matching app=web in " + zone + "=a": {
			pod(web), objects{node(), f.Pod("p", f.On("n"), f.Avoids(zone, "app", "web"))},
		},
		"would make the skew of pods matching app=web in " + zone + "=a 2, over the limit of 1": {
			pod(web, f.Spread(zone, 1, "app", "web")), objects{node(), f.Node("o", "1", "1Gi", f.Zone("b")), f.Pod("p", f.On("n"), web)},
		},
		"its volume needs a node with topology.ebs.csi.aws.com/zone=b (the node has a)": {
			pod(f.Mounts("data")), objects{node(), f.BoundClaim("data", "pv"), f.Volume("pv", "b")},
		},
		"another pod uses its ReadWriteOncePod claim data": {
			pod(f.Mounts("data")), objects{node(), onePod, f.Volume("pv", "a"), f.Pod("p", f.On("n"), f.Mounts("data"))},
		},
		"would make 1 volumes of ebs.csi.aws.com, over the node's limit of 0": {
			pod(f.Mounts("data")), objects{node(), f.AttachLimit("n", 0), f.BoundClaim("data", "pv"), f.Volume("pv", "a")},
		},
		"uses spec.schedulingGroup (gang scheduling), which is not simulated": {
			pod(func(p *corev1.Pod) { p.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{} }), objects{node()},
		},
	} {
		trial := fit.NewTrial(f.Cluster(append(c.cluster, c.pod)...))
		q := trial.Query(f.Record(c.pod))
		why, refused := q.Why(trial.Host("n"))
		if !refused || q.Fits(trial.Host("n")) || why.String() != want || why.Remedy() == "" {
			t.Errorf("refused=%v with %q, remedy %q; want %q", refused, why, why.Remedy(), want)
		}
	}
}

// buy places each unbound pod on the first host that takes it, adding one from the first template that
// helps whenever there is none. It returns the zones of the added hosts.
func buy(t *testing.T, c *model.Cluster, templates ...*model.Node) (zones []string) {
	t.Helper()
	trial := fit.NewTrial(c)
	for _, p := range c.Unbound() {
		q := trial.Query(p)
		h := q.First()
		for i := 0; h == nil; i++ {
			if i == len(templates) {
				t.Fatalf("no template helps %s", p.Name)
			}
			mark := trial.Mark()
			if added := trial.AddNode(templates[i], model.Resources{}); q.Fits(added) {
				h, zones = added, append(zones, added.Node.Labels[zone])
			} else {
				trial.Revert(mark)
			}
		}
		trial.Place(p, h)
	}
	return zones
}

func zonalTemplates() []*model.Node {
	return []*model.Node{f.Template("4", "16Gi", f.Zone("a")), f.Template("4", "16Gi", f.Zone("b")), f.Template("4", "16Gi", f.Zone("c"))}
}

func TestVolumeGetsANodeInItsZone(t *testing.T) {
	c := f.Cluster(pod(f.Mounts("data")), f.BoundClaim("data", "pv"), f.Volume("pv", "b"))
	if zones := buy(t, c, zonalTemplates()...); !slices.Equal(zones, []string{"b"}) {
		t.Errorf("added nodes in %v, want one in b", zones)
	}
}

func TestZoneAndHostnameSpreadNeedFewerNodesThanPods(t *testing.T) {
	web := []f.PodOption{f.Labels("app", "web"), f.Requests("1", "1Gi"), f.Spread(zone, 1, "app", "web"), f.Spread(hostname, 1, "app", "web")}
	c := f.Cluster(f.Replicas(47, "web", web...)...)
	for _, z := range []string{"a", "b", "c"} {
		f.Add(c, f.Node(z, "4", "16Gi", f.Zone(z)), f.Pod("old-"+z, append(web, f.On(z))...))
	}
	zones := strings.Join(buy(t, c, zonalTemplates()...), "")
	if a, b := strings.Count(zones, "a"), strings.Count(zones, "b"); len(zones) < 10 || len(zones) > 47 || a-b > 1 || b-a > 1 {
		t.Errorf("added nodes in %q, want 10 to 47, level across zones", zones)
	}
}

func TestInTreeVolumesCountAgainstTheAttachLimit(t *testing.T) {
	c := f.Cluster(node(), f.AttachLimit("n", 25), f.StorageClass("class-0", f.EBS), f.StorageClass("class-1", f.InTreeEBS))
	for i := range 40 {
		name := "db-" + strconv.Itoa(i)
		f.Add(c, f.Claim(name, "class-"+strconv.Itoa(i%2)), f.Pod(name, f.Mounts(name)))
	}
	template := f.Template("2", "8Gi", f.Zone("a"))
	template.AttachLimits = map[string]int{f.EBS: 25}
	if zones := buy(t, c, template); len(zones) != 1 {
		t.Errorf("added %d nodes, want 1", len(zones))
	}
	template.AttachLimits[f.EBS] = 5
	if zones := buy(t, c, template); len(zones) != 3 {
		t.Errorf("added %d nodes of five volumes each, want 3", len(zones))
	}
}

func TestStatefulSetPodsShareAQueryPerZone(t *testing.T) {
	c := model.NewCluster()
	for i := range 30 {
		name := "db-" + strconv.Itoa(i)
		f.Add(c, f.BoundClaim(name, name), f.Volume(name, "zone-"+strconv.Itoa(i%3)),
			f.Pod(name, f.Mounts(name), f.Labels("statefulset.kubernetes.io/pod-name", name)))
	}
	trial, queries := fit.NewTrial(c), map[*fit.Query]bool{}
	for _, p := range c.Unbound() {
		queries[trial.Query(p)] = true
	}
	if len(queries) != 3 {
		t.Errorf("got %d queries, want 3", len(queries))
	}
}

func TestNewNodesCarryTheirDaemons(t *testing.T) {
	c := f.Cluster(
		node(f.Tainted("starting")),
		f.DaemonSet("logs", f.Requests("100m", "0")),
		f.Pod("logs-1", f.On("n"), f.OwnedBy("DaemonSet", "logs"), f.Requests("300m", "0")), // admission added a sidecar
		f.DaemonSet("metrics", f.Requests("50m", "0")),
		f.DaemonSet("gpu", f.Requests("1", "0"), f.Selects("gpu", "yes")),
		f.Pod("early", f.On("n"), f.Requests("2", "0")),
	)
	trial, template, static := fit.NewTrial(c), f.Template("4", "16Gi"), model.Resources{MilliCPU: 7}
	if got := trial.AddNode(template, static).Requested.MilliCPU; got != 357 {
		t.Errorf("a new node has %dm requested, want 357m", got)
	}
	h := trial.Replace(trial.Host("n"), template, static)
	if got := h.Requested.MilliCPU; got != 2357 || trial.Host("n") != h || !trial.Query(f.Record(pod())).Fits(h) {
		t.Errorf("the stand-in has %dm requested, want 2357m and no taint", got)
	}
}

func TestEmptiedHostKeepsOnlyDaemons(t *testing.T) {
	trial := fit.NewTrial(f.Cluster(node(),
		f.Pod("daemon", f.On("n"), f.OwnedBy("DaemonSet", "d"), f.Requests("1", "0")), f.Pod("p", f.On("n"), f.Requests("3", "0"))))
	h := trial.Host("n")
	for cpu, want := range map[string]bool{"3": true, "3001m": false} {
		if q := trial.Query(f.Record(pod(f.Requests(cpu, "0")))); q.FitsEmptied(h) != want || q.Fits(h) {
			t.Errorf("%s CPU: want it to fit the emptied host: %v, and never the full one", cpu, want)
		}
	}
}

func TestBestPrefersEmptyHostsWithoutSoftTaintsOtherThanOurs(t *testing.T) {
	soft := func(key string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: key, Value: "1", Effect: corev1.TaintEffectPreferNoSchedule}}
		}
	}
	trial := fit.NewTrial(f.Cluster(
		f.Node("a", "4", "16Gi"), f.Pod("p", f.On("a"), f.Requests("2", "8Gi")),
		f.Node("b", "4", "16Gi", soft("avoid")),
		f.Node("c", "4", "16Gi", soft(model.UnneededTaint)), f.Pod("q", f.On("c"), f.Requests("1", "4Gi")),
	))
	q := trial.Query(f.Record(pod(f.Requests("1", "4Gi"))))
	first := q.Best()
	if trial.Close(first); first.Name != "c" || q.Best().Name != "a" {
		t.Errorf("got %s, then %s; want c, then a", first.Name, q.Best().Name)
	}
}

func TestPerNode(t *testing.T) {
	trial := fit.NewTrial(f.Cluster(node()))
	for want, p := range map[int]*corev1.Pod{
		110: pod(),
		5:   pod(f.Requests("100m", "3Gi")),
		1:   pod(f.Labels("app", "web"), f.Avoids(hostname, "app", "web")),
		0:   pod(f.Wants("nvidia.com/gpu", 1)),
	} {
		if got := trial.Query(f.Record(p)).PerNode(trial.Host("n")); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestAbsurdRequestsDoNotWrapAround(t *testing.T) {
	huge := f.Requests("9000000000000000000", "7Ei")
	trial := fit.NewTrial(f.Cluster(append(f.Replicas(4, "p", f.On("o"), huge), node(), f.Node("o", "4", "16Gi"))...))
	if trial.Query(f.Record(pod(huge))).First() != nil || trial.Query(f.Record(pod(f.Requests("1", "1")))).Fits(trial.Host("o")) {
		t.Error("an overflow made room")
	}
}
