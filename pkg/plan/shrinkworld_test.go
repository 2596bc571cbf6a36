package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

var shrinkNow = time.Date(2030, 3, 4, 12, 0, 0, 0, time.UTC)

func shrinkConfig() *Config {
	return &Config{
		Limits:                   Limits{Cores: Range{Max: 320_000}, MemoryGiB: Range{Max: 6_400_000}},
		MaxNodesPerScaleUp:       1000,
		ExpendablePriorityCutoff: -10,
		Removal:                  RemovalOptions{UtilizationThreshold: 0.5, GPUUtilizationThreshold: 0.5, UnneededTime: 10 * time.Minute},
		ScaleDownUnready:         true,
		SkipSystemPods:           true,
		SkipLocalStorage:         true,
		SkipCustomControllerPods: true,
		SystemPodTimeout:         time.Hour,
		Consolidation:            Consolidation{Enabled: true, MinSaving: 0.05, MaxNodes: 10},
	}
}

// shrinkInput puts each node in the group that its name gives before a hyphen, or else in group g, and
// prices it by its cores. A node whose name starts with "fixed" is in no group.
func shrinkInput(objects ...runtime.Object) *Input {
	in := &Input{Now: shrinkNow, Config: shrinkConfig(), Cluster: fixture.Cluster(append(objects, fixture.ReplicaSet("web", 3))...)}
	for _, host := range in.Cluster.Hosts() {
		name, _, named := strings.Cut(host.Node.Name, "-")
		if strings.HasPrefix(name, "fixed") {
			continue
		}
		if !named {
			name = "g"
		}
		group, price := groupCalled(in, name), float64(host.Node.Capacity.MilliCPU)/20_000
		group.Nodes = append(group.Nodes, Member{Name: host.Node.Name, ListPrice: price, Price: price})
		group.Spare++
	}
	return in
}

func groupCalled(in *Input, name string) *Group {
	i, found := slices.BinarySearchFunc(in.Groups, name, func(g *Group, name string) int { return strings.Compare(g.Name, name) })
	if !found {
		in.Groups = slices.Insert(in.Groups, i, &Group{Name: name, Removal: in.Config.Removal, Room: 1000})
	}
	return in.Groups[i]
}

func memberCalled(in *Input, name string) *Member {
	for _, group := range in.Groups {
		if i := slices.IndexFunc(group.Nodes, func(m Member) bool { return m.Name == name }); i >= 0 {
			return &group.Nodes[i]
		}
	}
	panic("no member " + name)
}

// markUnneeded starts the timers of the nodes, and returns their names.
func markUnneeded(in *Input, names ...string) []string {
	for _, name := range names {
		memberCalled(in, name).UnneededSince = shrinkNow.Add(-time.Hour)
	}
	return names
}

// appPod is a pod that nothing forbids to move.
func appPod(name, node, cpu string, options ...func(*corev1.Pod)) *corev1.Pod {
	pod := fixture.Pod(name, fixture.On(node), fixture.Requests(cpu, "64Mi"), fixture.OwnedBy("ReplicaSet", "web"), fixture.Labels("app", "web"))
	pod.CreationTimestamp = metav1.NewTime(shrinkNow.Add(-24 * time.Hour))
	for _, option := range options {
		option(pod)
	}
	return pod
}

func unowned(pod *corev1.Pod) { pod.OwnerReferences = nil }

func ownedBy(kind, name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { unowned(pod); fixture.OwnedBy(kind, name)(pod) }
}

func createdAgo(age time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(shrinkNow.Add(-age)) }
}

func deletedAgo(age time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(shrinkNow.Add(-age))) }
}

func safeToEvict(value string) func(*corev1.Pod) {
	return fixture.Annotated(annotationPrefix+"safe-to-evict", value)
}

func asMirror(pod *corev1.Pod) { fixture.Annotated(corev1.MirrorPodAnnotationKey, "x")(pod) }

func asDaemon(pod *corev1.Pod) { fixture.Annotated(annotationPrefix+"daemonset-pod", "true")(pod) }

func notReady(node *corev1.Node) { node.Status.Conditions = nil }

func beingRemoved(node *corev1.Node) { fixture.Tainted("ToBeDeletedByClusterAutoscaler")(node) }

func fourCores(name string, options ...func(*corev1.Node)) *corev1.Node {
	node := fixture.Node(name, "4", "16Gi")
	for _, option := range options {
		option(node)
	}
	return node
}

func removalNames(removals []Removal) []string {
	var names []string
	for _, removal := range removals {
		names = append(names, removal.Node)
	}
	return names
}

// verdicts gives the removals in their order, and then each kept node's code.
func verdicts(removals []Removal, kept []Kept) string {
	words := removalNames(removals)
	for _, k := range kept {
		words = append(words, fmt.Sprintf("%s:%s", k.Node, k.Code))
	}
	return strings.Join(words, " ")
}

func wantShrink(t *testing.T, in *Input, want string) *Shrinkage {
	t.Helper()
	got := Shrink(in)
	wantVerdicts(t, got.Unneeded, got.Kept, want)
	return got
}

func wantVerdicts(t *testing.T, removals []Removal, kept []Kept, want string) {
	t.Helper()
	if got := verdicts(removals, kept); got != want {
		t.Fatalf("got  %s\nwant %s\n%v", got, want, kept)
	}
	for _, k := range kept {
		if k.Remedy() == "" || strings.Contains(k.String(), "%!") || k.Group == "" {
			t.Errorf("%s is not explained: %q, %q", k.Code, k, k.Remedy())
		}
	}
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q lacks %q", text, word)
		}
	}
}
