package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

// nodeSized is a pod that has an xlarge node to itself.
var nodeSized = fixture.Requests("3", "1Gi")

func untried(p *corev1.Pod) { p.Status.Conditions = nil }

func scheduledBy(name string) fixture.PodOption {
	return func(p *corev1.Pod) { p.Spec.SchedulerName = name }
}

func TestWhichPodsAskForANode(t *testing.T) {
	gated := func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }
	nominated := func(node string) fixture.PodOption { return func(p *corev1.Pod) { p.Status.NominatedNodeName = node } }
	for name, c := range map[string]struct {
		pod    []fixture.PodOption
		config func(*Config)
		want   Outcome
	}{
		"refused":                  {want: GetsNode},
		"untried":                  {pod: []fixture.PodOption{untried}, want: Ignored},
		"gated":                    {pod: []fixture.PodOption{gated}, want: Ignored},
		"of a DaemonSet":           {pod: []fixture.PodOption{fixture.OwnedBy("DaemonSet", "agent")}, want: Ignored},
		"below the cutoff":         {pod: []fixture.PodOption{fixture.Priority(-11)}, want: Ignored},
		"at the cutoff":            {pod: []fixture.PodOption{fixture.Priority(-10)}, want: GetsNode},
		"nominated":                {pod: []fixture.PodOption{nominated("small")}, want: FitsNow},
		"nominated to a lost node": {pod: []fixture.PodOption{nominated("gone")}, want: GetsNode},
		"of another scheduler":     {pod: []fixture.PodOption{scheduledBy("volcano")}, want: GetsNode},
		"of a scheduler not allowed": {
			[]fixture.PodOption{scheduledBy("volcano")}, func(c *Config) { c.AllowedSchedulers = []string{"default-scheduler"} }, Ignored,
		},
		"of an allowed scheduler": {nil, func(c *Config) { c.AllowedSchedulers = []string{"default-scheduler"} }, GetsNode},
		"untried, of a bypassed scheduler": {
			[]fixture.PodOption{untried}, func(c *Config) { c.BypassedSchedulers = []string{"default-scheduler"} }, GetsNode,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newGrowWorld(t, 1)
			w.group("g", "m5.xlarge")
			fixture.Add(w.Cluster, fixture.Node("small", "1", "1Gi"))
			if c.config != nil {
				c.config(w.Config)
			}
			w.pods(1, "app", append(c.pod, nodeSized)...)
			growth := w.wantAsk(map[Outcome]string{GetsNode: "g+1"}[c.want])
			w.wantOutcome(growth, "app", c.want, 1)
			if need := growth.Needs[0]; c.want == Ignored && (need.Detail == "" || need.Remedy == "") {
				t.Errorf("need = %+v, want a reason and a remedy", need)
			}
		})
	}
}

func TestUntriedPodsCountOnceASiblingIsRefused(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("g", "m5.xlarge")
	w.pods(4, "app", nodeSized, untried)
	w.pods(4, "other", nodeSized, untried)
	w.wantAsk("")
	w.pods(1, "app", nodeSized)
	w.wantAsk("g+5")
}

func TestTheLongerDelayHoldsAPodBack(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("g", "m5.xlarge")
	w.Config.NewPodScaleUpDelay = 10 * time.Second
	const annotation = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
	w.pods(1, "brief", nodeSized, fixture.Annotated(annotation, "1s"))
	w.pods(2, "patient", nodeSized, fixture.Annotated(annotation, "1m"))
	start := w.Now
	for _, step := range []struct {
		want string
		wake time.Time
	}{{"", start.Add(10 * time.Second)}, {"g+1", start.Add(time.Minute)}, {"g+2", time.Time{}}} {
		if w.Now = w.wantAsk(step.want).Wake; !w.Now.Equal(step.wake) {
			t.Fatalf("after %q, wake = %s, want %s", step.want, w.Now, step.wake)
		}
	}
}

func TestExistingRoomIsUsedFirst(t *testing.T) {
	w := newGrowWorld(t, 1)
	nodes := w.nodes(w.group("g", "m5.xlarge"), 2)
	w.pods(1, "filler", nodeSized, fixture.Priority(-100), fixture.On(nodes[0]))
	w.pods(3, "app", nodeSized)
	w.wantOutcome(w.wantAsk("g+1"), "app", FitsNow, 2)
	w.wantOutcome(Grow(w.Input), "app", AwaitsNode, 1)
}

func TestAYoungNodeKeepsRoomForDaemonsThatHaveNotBound(t *testing.T) {
	w := newGrowWorld(t, 1)
	group := w.group("g", "m5.xlarge")
	group.Upcoming = []Upcoming{{}}
	w.readyAll(w.Now)
	fixture.Add(w.Cluster, fixture.DaemonSet("agent", fixture.Requests("1", "0")))
	w.pods(2, "app", fixture.Requests("1500m", "1Gi"))
	w.wantAsk("g+1")
}

func TestPodsOnALeavingNodeGetTheirReplacementOnce(t *testing.T) {
	for _, owner := range []string{"ReplicaSet", "StatefulSet"} {
		t.Run(owner, func(t *testing.T) {
			w := newGrowWorld(t, 1)
			group := w.group("g", "m5.xlarge")
			node := w.nodes(group, 1)[0]
			spec := []fixture.PodOption{nodeSized, fixture.OwnedBy(owner, "app"), fixture.Avoids(byZone, "app", "app")}
			pod := *w.pods(1, "app", append(spec, fixture.On(node))...)[0]
			w.pods(1, "bare", fixture.On(node), func(p *corev1.Pod) { p.OwnerReferences = nil })
			w.Leaving, group.Nodes = []string{node}, nil
			w.wantOutcome(w.wantAsk("g+1"), "bare", GetsNode, 0)

			pod.Deleted = model.Instant(w.Now.Unix() + 30)
			if w.put(&pod); owner == "ReplicaSet" {
				w.pods(1, "app", spec...)
			}
			w.wantOutcome(w.wantAsk(""), "app", AwaitsNode, 1)
		})
	}
}

func TestHeadroomIsKeptRefilledAndServedLast(t *testing.T) {
	w := newGrowWorld(t, 1)
	group := w.group("g", "m5.xlarge")
	group.Room, w.Headroom = 4, w.replicas(2, "spare", nodeSized, fixture.Priority(1000))
	if increase := w.wantAsk("g+2").Increases[0]; increase.Headroom != 2 || len(increase.Pods) != 0 {
		t.Errorf("increase = %+v, want only headroom on it", increase)
	}
	w.pods(1, "app", nodeSized)
	w.wantSettled("g=3")
	w.pods(3, "app", nodeSized)
	growth := w.wantAsk("g+1")
	w.wantOutcome(growth, "app", Unserved, 0)
	w.wantOutcome(growth, "spare", Unserved, 2)
	w.wantObstacle(growth, "g", GroupFull, "4 nodes")
}

func TestAnUnmodelledPodGetsANodeUntilThatProvesUseless(t *testing.T) {
	w := newGrowWorld(t, 1)
	group := w.group("g", "m5.xlarge")
	w.nodes(group, 1)
	pod := w.replicas(1, "odd")[0]
	kind := *pod.Kind
	kind.Hash, kind.Unmodelled, pod.Kind = kind.Hash+1, "spec.schedulingGroup", &kind
	w.put(pod)
	w.wantAsk("g+1")
	w.readyAll(w.Now)
	if Helps(w.Input, group.Nodes[0].Name, pod) {
		t.Error("a real node is said to help a pod that cannot be judged")
	}
	until := w.Now.Add(time.Hour)
	group.Unhelpful = map[uint64]time.Time{kind.Hash: until}
	growth := w.wantAsk("")
	if w.wantObstacle(growth, "g", DidNotHelp, until.Format(time.RFC3339)); !growth.Wake.Equal(until) {
		t.Errorf("wake = %s, want %s", growth.Wake, until)
	}
	w.Now = until
	w.wantAsk("g+1")
}

func TestHelpsJudgesANodeAsIfItWereEmpty(t *testing.T) {
	w := newGrowWorld(t, 1)
	fixture.Add(w.Cluster, fixture.DaemonSet("agent", fixture.Requests("500m", "0")))
	node := w.nodes(w.group("g", "m5.xlarge"), 1)[0]
	w.pods(1, "tenant", nodeSized, fixture.On(node))
	for cpu, want := range map[string]bool{"3": true, "3500m": false} {
		if got := Helps(w.Input, node, w.replicas(1, "app", fixture.Requests(cpu, "1Gi"))[0]); got != want {
			t.Errorf("helps a pod of %s cores = %v, want %v", cpu, got, want)
		}
	}
}

func TestAClosedGroupIsPassedOverAndSaysWhy(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("cheap", "c5.xlarge").Closed = &Hold{Code: BackedOff, Detail: "AWS has no c5.xlarge", Until: w.Now.Add(time.Minute)}
	w.group("dear", "m5.xlarge").Room = 1
	groupCalled(w.Input, "unknown").Closed = &Hold{Code: UnknownNode, Detail: "no instance type is named"}
	w.pods(2, "app", nodeSized)
	growth := w.wantAsk("dear+1")
	w.wantObstacle(growth, "cheap", GroupClosed, "AWS has no c5.xlarge", "until 2030")
	w.wantObstacle(growth, "unknown", GroupClosed, "no instance type is named")
}

func TestClusterLimitsCountEveryNodeAndSayWhichWasHit(t *testing.T) {
	for code, c := range map[ObstacleCode]struct {
		limits Limits
		words  []string
	}{
		NodeLimit:   {Limits{Nodes: 4}, []string{"5 nodes", "limit of 4", "--max-nodes-total"}},
		CoreLimit:   {Limits{Cores: Range{Max: 16}}, []string{"17 cores", "limit of 16", "--cores-total"}},
		MemoryLimit: {Limits{MemoryGiB: Range{Max: 50}}, []string{"limit of 50 GiB", "--memory-total"}},
		GPULimit:    {Limits{GPUs: map[string]Range{"t4": {Max: 3}}}, []string{"4 GPUs", "limit of 3", "--gpu-total"}},
	} {
		t.Run(string(code), func(t *testing.T) {
			w := newGrowWorld(t, 1)
			w.Config.Limits = c.limits
			fixture.Add(w.Cluster, fixture.Node("unmanaged", "1", "1Gi"))
			w.group("g", "g4dn.xlarge", templateTag("label/k8s.amazonaws.com/accelerator", "t4")).Upcoming = []Upcoming{{}}
			w.pods(5, "app", nodeSized)
			w.wantObstacle(w.wantAsk("g+2"), "g", code, c.words...)
		})
	}
}

func TestADebtCountsAgainstLimitsAndIsAdoptedForNothing(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.Config.Limits.Nodes = 3
	owing := w.group("owing", "m5.xlarge")
	owing.Debt, owing.Closed = 2, &Hold{Code: BackedOff}
	w.group("other", "c5.xlarge")
	w.pods(5, "app", nodeSized)
	w.wantAsk("other+1")
	owing.Closed = nil
	w.wantAsk("owing+2")
}

func TestOneScaleUpKeepsToItsLimitAndTheNextContinues(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.Config.MaxNodesPerScaleUp = 3
	w.group("g", "m5.xlarge")
	w.pods(5, "app", nodeSized)
	w.wantObstacle(w.ask(), "g", StepLimit, "3 nodes")
	w.wantAsk("g+2")
}

func TestALimitServesHigherPrioritiesFirst(t *testing.T) {
	for name, limit := range map[string]func(*Config){
		"on the cluster":  func(c *Config) { c.Limits.Nodes = 2 },
		"on the scale-up": func(c *Config) { c.MaxNodesPerScaleUp = 2 },
	} {
		t.Run(name, func(t *testing.T) {
			w := newGrowWorld(t, 1)
			limit(w.Config)
			w.group("batch", "m5.xlarge", templateTag("label/pool", "batch"))
			w.group("web", "m5.xlarge", templateTag("label/pool", "web"))
			w.pods(100, "batch", fixture.Requests("100m", "1Gi"), fixture.Selects("pool", "batch"))
			w.pods(2, "web", nodeSized, fixture.Selects("pool", "web"), fixture.Priority(10))
			if got := increasesOf(w.ask()); got != "web+2" {
				t.Errorf("increases = %q, want web+2", got)
			}
		})
	}
}

func TestScarceNodesAreSpentOnLargeOnes(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.Config.Limits.Nodes = 2
	w.group("cheap", "c6a.xlarge")
	w.group("large", "m5.4xlarge")
	w.pods(10, "app", nodeSized)
	w.wantOutcome(w.wantAsk("large+2"), "app", GetsNode, 10)
}

func TestAScarceGroupIsLeftToThePodsThatNeedIt(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("scarce", "c6a.xlarge", templateTag("label/disk", "fast")).Room = 2
	w.group("plenty", "m5.xlarge")
	w.pods(5, "any", nodeSized)
	w.pods(2, "picky", fixture.Requests("2", "1Gi"), fixture.Selects("disk", "fast"))
	w.wantOutcome(w.ask(), "picky", GetsNode, 2)
}

func TestPodsThatKeepApartGetSmallNodes(t *testing.T) {
	for name, rule := range map[string]fixture.PodOption{
		"anti-affinity": fixture.Avoids(byHost, "team", "x"),
		"host port":     fixture.HostPort(80),
	} {
		t.Run(name, func(t *testing.T) {
			w := newGrowWorld(t, 1)
			w.group("large", "m6a.8xlarge")
			w.group("small", "m5.large")
			for i := range 30 {
				w.pods(1, fmt.Sprint("app", i), fixture.Requests(fmt.Sprint(900+i, "m"), "1Gi"), fixture.Labels("team", "x"), rule)
			}
			w.wantAsk("small+30")
		})
	}
}

func TestSpreadBuysNothingBeyondAZoneThatCannotGrow(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.zonalGroups("m5.xlarge", 1)
	groupCalled(w.Input, "c").Room = 0
	w.pods(30, "web", nodeSized, fixture.Spread(byZone, 1, "app", "web"))
	growth := w.wantAsk("a+1 b+1")
	w.wantObstacle(growth, "a", DoesNotFit, "skew")
	w.wantObstacle(growth, "c", GroupFull)
}

func TestAnEmptyZoneIsOpenedOnlyWhenTheRulesAskForIt(t *testing.T) {
	threeDomains := func(p *corev1.Pod) { p.Spec.TopologySpreadConstraints[0].MinDomains = new(int32(3)) }
	for want, rules := range map[string][]fixture.PodOption{
		"a+1":         {fixture.Spread(byZone, 1, "app", "web")},
		"a+1 b+1 c+1": {fixture.Spread(byZone, 1, "app", "web"), threeDomains},
	} {
		w := newGrowWorld(t, 1)
		w.zonalGroups("m5.xlarge", 0)
		w.pods(6, "web", append(rules, fixture.Requests("100m", "1Gi"))...)
		w.wantOutcome(w.wantAsk(want), "web", GetsNode, 6)
	}
}

func TestAPodFollowsThePendingPodThatItMustJoin(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.zonalGroups("m5.xlarge", 0)
	w.pods(1, "cache", nodeSized, fixture.Selects(byZone, "b"))
	w.pods(2, "web", nodeSized, fixture.Joins(byZone, "app", "cache"))
	w.wantAsk("b+3")
	w.wantSettled("b=3")
}

func TestNothingIsBoughtWhileTheSchedulerFillsNewNodes(t *testing.T) {
	w := newGrowWorld(t, 1)
	group := w.group("g", "m5.xlarge")
	w.pods(2, "small", fixture.Requests("1900m", "1Gi"))
	w.pods(1, "large", fixture.Requests("3800m", "1Gi"))
	w.pods(1, "tiny", fixture.Requests("10m", "1Gi"))
	w.wantAsk("g+2")
	w.Now = w.Now.Add(time.Minute)
	w.readyAll(w.Now)
	w.schedule(2) // one small pod on each node
	growth := w.wantAsk("")
	if w.wantOutcome(growth, "large", Delayed, 1); !growth.Wake.Equal(w.Now.Add(bindingTime)) {
		t.Errorf("wake = %s, want when the scheduler's time is up", growth.Wake)
	}
	late := *w.Input
	if late.Now = growth.Wake; increasesOf(Grow(&late)) != "g+1" {
		t.Error("the wait for the scheduler does not end")
	}
	w.scheduleAll()
	w.wantAsk(group.Name + "+1")
}

func TestThousandsOfUnservedKindsKeepAFewReasonsEach(t *testing.T) {
	w := newGrowWorld(t, 1)
	const groups, kinds = 50, 1000
	for i := range groups {
		w.group(fmt.Sprint("g", i), "m5.large")
	}
	for i := range kinds {
		w.pods(1, "app", fixture.Requests(fmt.Sprint(100+i), "1Gi"))
	}
	needs := Grow(w.Input).Needs
	lacking := slices.ContainsFunc(needs, func(n Need) bool { return len(n.Obstacles) == 0 || len(n.Obstacles)+n.Omitted != groups })
	if len(needs) != kinds || lacking || needs[0].Omitted != 0 || len(needs[kinds-1].Obstacles) != fewObstacles {
		t.Errorf("%d needs; the first omits %d groups and the last %d", len(needs), needs[0].Omitted, needs[kinds-1].Omitted)
	}
}
