package nodetemplate

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func nodeAged(age time.Duration, changes ...func(*model.Node)) *model.Node {
	since := model.Instant(now.Add(-age).Unix())
	n := &model.Node{
		Ready: true, Created: since, Since: since,
		Labels:      map[string]string{corev1.LabelTopologyZone: "us-east-1a"},
		Capacity:    model.Resources{MilliCPU: 2000, Memory: 3708 * mib, Storage: 20 * gib, Pods: 29},
		Allocatable: model.Resources{MilliCPU: 1930, Memory: 3034 * mib, Storage: 17 * gib, Pods: 29},
	}
	for _, change := range changes {
		change(n)
	}
	return n
}

func labelled(key, value string) func(*model.Node) {
	return func(n *model.Node) { n.Labels[key] = value }
}

func tainted(key string) func(*model.Node) {
	return func(n *model.Node) {
		n.Taints = append(n.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

func offering(name string, count int64) func(*model.Node) {
	return func(n *model.Node) { n.Allocatable = n.Allocatable.With(name, count) }
}

// see makes the nodes the group's only ones, of the given type and of version 1, and learns from them.
func (s *subject) see(instanceType string, nodes ...*model.Node) {
	cluster := model.NewCluster()
	s.Instances = nil
	for i, n := range nodes {
		n.Name, n.Instance = fmt.Sprint("node-", i), fmt.Sprint("i-", i)
		n.Labels[corev1.LabelHostname], n.Labels["alpha.eksctl.io/instance-id"] = n.Name, n.Instance
		s.Instances = append(s.Instances, model.Instance{ID: n.Instance, Type: instanceType, Zone: n.Labels[corev1.LabelTopologyZone], Units: 1, Version: 1})
		cluster.Apply(model.Put[*model.Node]{Record: n})
	}
	s.lesson = Learn(&s.Group, &s.Definition, s.lesson, cluster, &s.config, now)
}

func (s *subject) restart(t *testing.T) {
	t.Helper()
	text, err := json.Marshal(s.lesson)
	if s.lesson = nil; err != nil || json.Unmarshal(text, &s.lesson) != nil {
		t.Fatalf("store %s: %v", text, err)
	}
}

func TestSizesAreLearnedAsSoonAsANodeRegisters(t *testing.T) {
	s := groupOf("c5.large")
	s.see("c5.large", nodeAged(0, func(n *model.Node) { n.Ready = false }))
	if template := s.build(t); template.Nodes[0].Allocatable.Memory != 3034*mib || !template.Learned {
		t.Errorf("allocatable = %+v", template.Nodes[0].Allocatable)
	}
}

func TestTagsWinOverRealNodesWithAWarning(t *testing.T) {
	s := groupOf("c5.large")
	s.Tags[resourceTag+"memory"] = "4Gi"
	s.see("c5.large", nodeAged(time.Hour))
	template := s.build(t)
	if got := template.Nodes[0].Allocatable.Memory; got != 4*gib {
		t.Errorf("memory = %d", got)
	}
	wantWarning(t, template, "4Gi", "3034Mi")
}

func TestRealMemoryHelpsOtherGroupsOfTheType(t *testing.T) {
	teacher := groupOf("c5.large")
	teacher.see("c5.large", nodeAged(time.Hour))
	if got := groupOf("c5.large").build(t, nil, teacher.lesson).Nodes[0].Allocatable.Memory; got != 3034*mib {
		t.Errorf("same type: %s", quantity(model.Memory, got))
	}
	if other := groupOf("m5.large"); !cmp.Equal(other.build(t), other.build(t, teacher.lesson)) {
		t.Error("another type was changed")
	}
}

func TestLabelsOutliveTheNodesAndARestart(t *testing.T) {
	s := groupOf("c5.large")
	s.Zones = []string{"us-east-1a", "us-east-1b"}
	s.see("c5.large",
		nodeAged(time.Hour, labelled("pool", "batch"), labelled("canary", "yes"), labelled("eni-config", "us-east-1a")),
		nodeAged(time.Hour, labelled("pool", "batch"), labelled("eni-config", "us-east-1a")))
	want := s.build(t)
	s.see("c5.large")
	s.restart(t)
	got := s.build(t)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for key, want := range map[string]string{"pool": "batch", "eni-config": "us-east-1b", "canary": "", corev1.LabelHostname: "", "alpha.eksctl.io/instance-id": ""} {
		if value := got.Nodes[1].Labels[key]; value != want {
			t.Errorf("%s = %q, want %q", key, value, want)
		}
	}
}

func TestAnUnchangedLessonIsTheSameOne(t *testing.T) {
	s := groupOf("c5.large")
	s.see("c5.large", nodeAged(time.Hour, tainted("dedicated")))
	s.restart(t)
	before := s.lesson
	if s.see("c5.large", nodeAged(time.Hour, tainted("dedicated"))); s.lesson != before {
		t.Error(cmp.Diff(before, s.lesson))
	}
}

func TestAChangedTypeIsNotModelledOnOldNodes(t *testing.T) {
	s := groupOf("m5.large")
	s.see("m5.large", nodeAged(time.Hour, labelled("pool", "batch")))
	s.Types[0] = launchType("m5.xlarge")
	s.Types[0].Boot.Version = 2
	if template := s.build(t); template.Learned || template.Nodes[0].Labels["pool"] != "" {
		t.Error("the lesson outlived its definition")
	}
	s.see("m5.large", nodeAged(time.Hour, labelled("pool", "batch")))
	if n := s.node(t); n.Allocatable.MilliCPU != 3920 || n.Labels[instanceTypeLabel] != "m5.xlarge" || n.Labels["pool"] != "batch" {
		t.Errorf("allocatable %+v, labels %v", n.Allocatable, n.Labels)
	}
}

func TestANewVersionOverridesOutdatedNodes(t *testing.T) {
	s := groupOf("c5.large")
	s.Types[0].Boot = model.Boot{Version: 2, MaxPods: 110, DiskGiB: 100, Labels: map[string]string{"pool": "new"}}
	s.see("c5.large", nodeAged(time.Hour, labelled("pool", "old"), tainted("dedicated")))
	if n := s.node(t); n.Allocatable.Pods != 110 || n.Allocatable.Storage < 80*gib || n.Labels["pool"] != "new" || len(n.Taints) > 0 {
		t.Errorf("node = %+v", n)
	}
}

func TestAnEmptyGroupRemembersItsTypeWithoutEC2(t *testing.T) {
	s := groupOf("c5.large")
	s.see("c5.large", nodeAged(time.Hour))
	s.Types, s.Guessed = nil, true
	s.see("c5.large")
	if template := s.build(t); template.Type != "c5.large" || template.ListPrice.Amount != 0.085 {
		t.Errorf("%s at %v", template.Type, template.ListPrice)
	}
}

func TestOnlyLastingTaintsAreLearned(t *testing.T) {
	for name, c := range map[string]struct {
		nodes []*model.Node
		want  int
	}{
		"lasting":           {[]*model.Node{nodeAged(time.Hour, tainted("dedicated"))}, 1},
		"on a young node":   {[]*model.Node{nodeAged(2*time.Minute, tainted("example.com/warming"))}, 0},
		"stuck agent":       {[]*model.Node{nodeAged(time.Hour, tainted("node.cilium.io/agent-not-ready"))}, 0},
		"declared start-up": {[]*model.Node{nodeAged(time.Hour, tainted("declared"))}, 0},
		"status":            {[]*model.Node{nodeAged(time.Hour, tainted("aws-node-termination-handler/spot-itn"), tainted(model.UnneededTaint))}, 0},
		"on one of two":     {[]*model.Node{nodeAged(time.Hour, tainted("repair")), nodeAged(time.Hour)}, 0},
	} {
		s := groupOf("c5.large")
		s.config.StartupTaints = []string{"declared"}
		if s.see("c5.large", c.nodes...); len(s.node(t).Taints) != c.want {
			t.Errorf("%s: taints = %v", name, s.node(t).Taints)
		}
	}
	s := groupOf("c5.large")
	s.see("c5.large", nodeAged(time.Hour))
	if s.see("c5.large", nodeAged(time.Hour, tainted("repair"))); len(s.node(t).Taints) > 0 {
		t.Error("a taint put on the only node by hand was learned")
	}
}

func TestDevicesAreLearnedButNotUnlearned(t *testing.T) {
	for name, c := range map[string]struct {
		node *model.Node
		want int64
	}{
		"broken plugin": {nodeAged(time.Hour), 1},
		"time slices":   {nodeAged(time.Hour, offering(nvidiaGPU, 4)), 4},
		"partitions":    {nodeAged(time.Hour, offering("nvidia.com/mig-1g.5gb", 7)), 0},
	} {
		s := groupOf("g5.xlarge")
		if s.see("g5.xlarge", c.node); s.node(t).Allocatable.Get(nvidiaGPU) != c.want {
			t.Errorf("%s: allocatable = %+v", name, s.node(t).Allocatable)
		}
	}
}

func TestUsable(t *testing.T) {
	s := groupOf("g5.xlarge")
	s.Tags[taintTag+"gpu"] = ":NoSchedule"
	s.config = Config{StartupTaints: []string{"declared"}, StatusTaints: []string{"status"}}
	template, gpu := s.build(t), offering(nvidiaGPU, 1)
	for name, c := range map[string]struct {
		node          *model.Node
		ready, usable bool
	}{
		"as promised":              {nodeAged(time.Minute, gpu, tainted("gpu"), tainted("status")), true, true},
		"not ready":                {nodeAged(time.Hour, gpu, func(n *model.Node) { n.Ready = false }), false, false},
		"GPU is late":              {nodeAged(2 * time.Minute), true, false},
		"GPU never comes":          {nodeAged(time.Hour), true, true},
		"labelled and no GPU":      {nodeAged(time.Hour, labelled(acceleratorLabel, "a10g")), false, false},
		"declared start-up taint":  {nodeAged(time.Hour, gpu, tainted("declared")), false, false},
		"unexpected taint":         {nodeAged(2*time.Minute, gpu, tainted("example.com/warming")), true, false},
		"unexpected taint remains": {nodeAged(6*time.Minute, gpu, tainted("example.com/warming")), true, true},
		"slow agent":               {nodeAged(6*time.Minute, gpu, tainted("ebs.csi.aws.com/agent-not-ready")), true, false},
	} {
		if ready, usable := Ready(c.node, &s.config), Usable(c.node, template, &s.config, now); ready != c.ready || usable != c.usable {
			t.Errorf("%s: ready %v, usable %v", name, ready, usable)
		}
	}
}
