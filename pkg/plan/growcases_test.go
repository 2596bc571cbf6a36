package plan

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

// These are situations in which users of other autoscalers have reported a wrong purchase.

const (
	byZone = corev1.LabelTopologyZone
	byHost = corev1.LabelHostname
)

func toleratesAll(p *corev1.Pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func TestAPodIsSizedAgainstAllocatableLessDaemons(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.Config.Expanders = []Expander{LeastWaste}
	w.group("large", "c5.large", templateTag("resources/memory", "3034Mi"))
	w.group("xlarge", "c5.xlarge")
	fixture.Add(w.Cluster, fixture.DaemonSet("agent", fixture.Requests("10m", "100Mi")))
	w.pods(1, "app", fixture.Requests("100m", "3000Mi"))
	w.wantSettled("xlarge=1")
}

func TestEphemeralStorageFollowsTheRootVolume(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("g", "m5.large", func(g *groupSpec) { g.Types[0].Boot.DiskGiB = 100 })
	w.pods(1, "huge", fixture.Wants(model.Storage, 200<<30))
	w.wantObstacle(w.wantAsk(""), "g", DoesNotFit, "200Gi", "ephemeral-storage")
	w.pods(1, "modest", fixture.Wants(model.Storage, 20<<30))
	w.wantAsk("g+1")
}

func TestAVolumeGrowsOnlyTheGroupInItsZone(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.zonalGroups("m5.large", 0)
	fixture.Add(w.Cluster, fixture.Volume("pv", "b"), fixture.BoundClaim("data", "pv"))
	w.pods(1, "db", fixture.Mounts("data"))
	w.wantSettled("b=1")
}

func TestAWindowsGroupGrowsOnlyForWindowsPods(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("windows", "m5.large", func(g *groupSpec) { g.Nodegroup = &model.Nodegroup{ImageType: "WINDOWS_CORE_2022_x86_64"} })
	w.pods(1, "linux", fixture.Selects(corev1.LabelOSStable, "linux"))
	w.wantAsk("")
	w.pods(1, "iis", fixture.Selects(corev1.LabelOSStable, "windows"), fixture.Wants("vpc.amazonaws.com/PrivateIPv4Address", 1))
	w.wantAsk("windows+1")
}

func TestArchitectureChoosesTheGroup(t *testing.T) {
	for arch, want := range map[string]string{"arm64": "arm+1", "amd64": "amd+1"} {
		w := newGrowWorld(t, 1)
		w.group("amd", "m6a.2xlarge")
		w.group("arm", "m6g.2xlarge")
		w.pods(1, "app", fixture.Selects(corev1.LabelArchStable, arch))
		w.wantAsk(want)
	}
}

func TestAnUnseenGroupIsToldWhichTagToAdd(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("g", "m5.large")
	w.pods(1, "batch", fixture.Selects("pool", "batch"))
	w.wantObstacle(w.wantAsk(""), "g", DoesNotFit, "k8s.io/cluster-autoscaler/node-template/label/pool=batch")
}

func TestThePodLimitDecidesForTinyPods(t *testing.T) {
	for _, existing := range []int{0, 2} {
		w := newGrowWorld(t, 1)
		fixture.Add(w.Cluster, fixture.DaemonSet("cni"), fixture.DaemonSet("proxy"))
		w.nodes(w.group("g", "t2.small", templateTag("resources/pods", "8")), existing)
		w.pods(30, "tiny", fixture.Requests("1m", "1Mi"))
		w.wantSettled("g=5")
	}
}

func TestOnlyTheDaemonsThatTolerateAGroupTakeRoomOnIt(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("two", "m5.large", templateTag("taint/team", "x:NoSchedule"))
	w.group("four", "m5.xlarge", templateTag("taint/team", "x:NoSchedule"))
	for i := range 4 {
		fixture.Add(w.Cluster, fixture.DaemonSet(fmt.Sprint("agent", i), fixture.Requests("200m", "0"), toleratesAll))
	}
	fixture.Add(w.Cluster, fixture.DaemonSet("heavy", fixture.Requests("3", "0")))
	w.pods(1, "app", fixture.Requests("1500m", "1Gi"), fixture.Tolerates("team"))
	w.wantSettled("four=1")
}

func TestAGroupOfMixedSizesIsTrustedOnlyForItsSmallest(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("a", "c5.xlarge c5.large")
	w.group("b", "c5.xlarge")
	w.pods(1, "app", fixture.Requests("3", "1Gi"))
	w.wantAsk("b+1")
}

func TestZoneAndHostnameSpreadTogether(t *testing.T) {
	for _, c := range []struct {
		name, cpu string
		// crowd is what else runs on each of the first three nodes.
		crowd string
		most  int
	}{
		{"a node for each pod", "3", "0", 47},
		{"four pods to a node", "900m", "0", 12},
		{"full nodes hold the minimum at one", "100m", "3700m", 24},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newGrowWorld(t, 1)
			w.zonalGroups("m5.xlarge", 1)
			spec := []fixture.PodOption{fixture.Requests(c.cpu, "1Gi"), fixture.Spread(byZone, 1, "app", "web"), fixture.Spread(byHost, 1, "app", "web")}
			w.pods(3, "web", spec...)
			w.pods(3, "other", fixture.Requests(c.crowd, "0"), fixture.Avoids(byHost, "app", "other"))
			w.scheduleAll()
			w.pods(47, "web", spec...)
			rounds := w.settle()
			if nodes, empty, _ := w.fleet(); nodes-3 > c.most || empty > 0 || len(w.queue) > 0 || rounds != 1 {
				t.Errorf("%d launches, %d empty, %d pending, %d rounds; want at most %d launches in one round", nodes-3, empty, len(w.queue), rounds, c.most)
			}
		})
	}
}

func TestAGroupOverThreeZonesGrowsIntoTheEmptyOne(t *testing.T) {
	w := newGrowWorld(t, 1)
	wide := w.group("wide", "m5.large", inZones("a", "b", "c"), templateTag("label/pool", "wide"))
	wide.Upcoming = []Upcoming{{Zone: "a"}, {Zone: "b"}}
	w.readyAll(w.Now)
	w.nodes(w.group("other", "m5.large", inZones("c")), 1)
	confined := func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints[0].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	}
	w.pods(3, "web", fixture.Selects("pool", "wide"), fixture.Spread(byZone, 1, "app", "web"), confined)
	w.wantSettled("other=1 wide=3")
}

func TestTheWrongZoneIsRetriedABoundedNumberOfTimes(t *testing.T) {
	w := newGrowWorld(t, 1)
	wide := w.group("wide", "m5.large", inZones("a", "b", "c"))
	w.pods(1, "db", fixture.Selects(byZone, "c"))
	w.wantAsk("wide+1")
	wide.Upcoming[0].Zone = "a"
	w.wantAsk("wide+1")
	wide.Upcoming[1].Zone = "b"
	w.wantAsk("wide+1")

	w = newGrowWorld(t, 1)
	wide = w.group("wide", "m5.large", inZones("a", "b", "c"))
	wide.Upcoming = []Upcoming{{Zone: "c"}, {Zone: "c"}, {Zone: "c"}}
	w.readyAll(w.Now)
	w.pods(4, "db", fixture.Requests("1", "1Gi"), fixture.Selects(byZone, "c"))
	w.wantObstacle(w.wantAsk(""), "wide", WrongZone, "needs c", "6 nodes", "a group of its own")
}

func TestTheAttachLimitBuysExactlyOneMoreNode(t *testing.T) {
	w := newGrowWorld(t, 1)
	node := w.nodes(w.group("g", "m5.large", templateTag("resources/pods", "110")), 1)[0]
	fixture.Add(w.Cluster, fixture.AttachLimit(node, 25),
		fixture.StorageClass("gp3", "ebs.csi.aws.com"), fixture.StorageClass("gp2", "kubernetes.io/aws-ebs"))
	for i := range 40 {
		claim := fmt.Sprint("data", i)
		fixture.Add(w.Cluster, fixture.Claim(claim, []string{"gp2", "gp3"}[i%2]))
		w.pods(1, "db", fixture.Requests("10m", "10Mi"), fixture.Mounts(claim))
	}
	w.scheduleAll()
	w.wantOutcome(w.wantAsk("g+1"), "db", GetsNode, 15)
}

func TestSimilarGroupsEndLevelWithNoLabelsIgnoredByHand(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.Config.Balance.Enabled = true
	w.zonalGroups("m5.xlarge", 0)
	for i, group := range w.Groups {
		node := group.Template.Nodes[0]
		node.Capacity.Memory -= int64(i) * 8 << 20
		node.Allocatable.Memory -= int64(i) * 8 << 20
		maps.Copy(node.Labels, map[string]string{
			"eks.amazonaws.com/nodegroup": group.Name, "eks.amazonaws.com/sourceLaunchTemplateId": "lt-" + group.Name,
		})
		w.nodes(group, 1)
	}
	w.pods(9, "app", fixture.Requests("3", "1Gi"))
	w.wantSettled("a=3 b=3 c=3")
}

func TestEachGroupGivesItsReasonWithFigures(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.group("a", "m5.large", templateTag("resources/memory", "6940Mi"))
	w.group("b", "m5.xlarge", templateTag("taint/team", "ml:NoSchedule"))
	w.pods(1, "app", fixture.Requests("1", "7600Mi"))
	growth := w.wantAsk("")
	w.wantObstacle(growth, "a", DoesNotFit, "m5.large", "7600Mi", "6940Mi")
	w.wantObstacle(growth, "b", DoesNotFit, "team=ml:NoSchedule", "toleration")
}

func TestThePriceExpanderBuysTheSmallNodeForASmallPod(t *testing.T) {
	w := newGrowWorld(t, 1)
	w.Config.Expanders = []Expander{Price}
	w.group("big", "m5.4xlarge")
	w.group("small", "m5.large")
	w.pods(1, "app", fixture.Requests("1", "1Gi"))
	w.wantAsk("small+1")
}
