package nodetemplate

import (
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

func TestResourceSlicesAreLearnedSharedAndAwaited(t *testing.T) {
	s, cluster := groupOf("g5.xlarge"), model.NewCluster()
	join := func(name string, age time.Duration) *model.Node {
		n := nodeAged(age)
		n.Name, n.Instance = name, "i-"+name
		s.Instances = []model.Instance{{ID: n.Instance, Type: "g5.xlarge"}}
		cluster.Apply(model.Put[*model.Node]{Record: n})
		return n
	}
	publish := func(name string) {
		cluster.Apply(model.Put[*model.DeviceSlice]{Record: &model.DeviceSlice{Key: model.Key{Name: name}, Spec: &resourcev1.ResourceSliceSpec{
			Driver: "gpu.nvidia.com", NodeName: &name, Devices: []resourcev1.Device{{Name: "gpu-of-" + name}},
		}}})
	}
	join("old", time.Hour)
	publish("old")
	s.lesson = Learn(&s.Group, &s.Definition, nil, cluster, &s.config, now)
	s.restart(t)
	template := s.build(t)
	if n := template.Nodes[0]; countDevices(n.Devices) != 1 || n.Devices[0].NodeName != nil || len(template.Awaited) > 0 {
		t.Fatalf("slices %v, awaiting %v", n.Devices, template.Awaited)
	}
	if borrowed := groupOf("g5.xlarge").build(t, s.lesson).Nodes[0].Devices; countDevices(borrowed) != 1 {
		t.Errorf("another group of the type has %v", borrowed)
	}

	young := join("young", 2*time.Minute)
	before := Publishes(young, template, cluster, now)
	if publish("young"); before || !Publishes(young, template, cluster, now) {
		t.Error("the young node's slices are not awaited")
	}
	if Learn(&s.Group, &s.Definition, s.lesson, cluster, &s.config, now) != s.lesson {
		t.Error("a like node changed the lesson")
	}
}
