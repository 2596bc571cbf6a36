package nodetemplate

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// subject is a group under test, with its definition and lesson.
type subject struct {
	model.Group
	model.Definition
	config Config
	lesson *Lesson
}

func groupOf(types ...string) *subject {
	s := &subject{Group: model.Group{Name: "g", Zones: []string{"us-east-1a"}, Tags: map[string]string{}}, Definition: model.Definition{Region: "us-east-1"}}
	for _, name := range types {
		s.Types = append(s.Types, launchType(name))
	}
	return s
}

func launchType(name string) model.LaunchType {
	t, _ := catalog.BuiltinType(name)
	return model.LaunchType{InstanceType: t, Units: 1, OnDemand: catalog.BuiltinPrices("us-east-1").Price(t), Boot: model.Boot{Version: 1}}
}

func (s *subject) build(t *testing.T, peers ...*Lesson) *Template {
	t.Helper()
	template, err := Build(&s.Group, &s.Definition, s.lesson, &s.config, peers...)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func (s *subject) node(t *testing.T) *model.Node {
	t.Helper()
	return s.build(t).Nodes[0]
}

func wantWarning(t *testing.T, template *Template, fragments ...string) {
	t.Helper()
	if len(template.Warnings) != 1 || slices.ContainsFunc(fragments, func(f string) bool { return !strings.Contains(template.Warnings[0], f) }) {
		t.Errorf("warnings = %q, want one with %q", template.Warnings, fragments)
	}
}

func TestEstimateIsCloseToAReportedNode(t *testing.T) {
	got := groupOf("t3.medium").node(t).Allocatable
	within := func(name string, got, want int64, share float64) {
		if math.Abs(float64(got-want)) > share*float64(want) {
			t.Errorf("%s = %d, want within %.1f%% of %d", name, got, share*100, want)
		}
	}
	within("cpu", got.MilliCPU, 1930, 0)
	within("pods", got.Pods, 17, 0)
	within("memory", got.Memory, 3376720<<10, 0.01)
	within("storage", got.Storage, 18181869946, 0.001)
}

func TestKubeletReservations(t *testing.T) {
	managed := func(imageType string) *model.Nodegroup { return &model.Nodegroup{ImageType: imageType} }
	for _, c := range []struct {
		name, instanceType     string
		boot                   model.Boot
		nodegroup              *model.Nodegroup
		cpu, pods, reservedMiB int64
	}{
		{"two cores", "m5.large", model.Boot{}, nil, 1930, 29, 574},
		{"four cores", "m5.xlarge", model.Boot{}, nil, 3920, 58, 893},
		{"self-managed has no cap", "m5.4xlarge", model.Boot{}, nil, 15890, 234, 2829},
		{"managed cap keeps the reservation", "m5.4xlarge", model.Boot{}, managed("AL2023_x86_64_STANDARD"), 15890, 110, 2829},
		{"managed cap on a large type", "m5.24xlarge", model.Boot{}, managed("AL2023_x86_64_STANDARD"), 95690, 250, 8362},
		{"custom image has no cap", "m5.4xlarge", model.Boot{}, managed("CUSTOM"), 15890, 234, 2829},
		{"Bottlerocket reserves by the cap", "m5.4xlarge", model.Boot{}, managed("BOTTLEROCKET_x86_64"), 15890, 110, 1465},
		{"only the default network card", "p5.48xlarge", model.Boot{}, nil, 191450, 100, 1355},
		{"user data", "m5.large", model.Boot{MaxPods: 110}, nil, 1930, 110, 574},
		{"threads switched off", "m5.xlarge", model.Boot{VCPU: 2}, nil, 1930, 58, 893},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := groupOf(c.instanceType)
			s.Types[0].Boot, s.Nodegroup = c.boot, c.nodegroup
			n := s.node(t)
			got := []int64{n.Allocatable.MilliCPU, n.Allocatable.Pods, (n.Capacity.Memory - n.Allocatable.Memory - evictionMemory) / mib}
			if want := []int64{c.cpu, c.pods, c.reservedMiB}; !slices.Equal(got, want) {
				t.Errorf("cpu, pods, reserved MiB = %v, want %v", got, want)
			}
		})
	}
}

func TestEveryBuiltinTypeHasASaneTemplate(t *testing.T) {
	for it := range catalog.BuiltinTypes() {
		template := groupOf(it.Name).build(t)
		n := template.Nodes[0]
		if a := n.Allocatable; a.MilliCPU <= 0 || a.Pods <= 0 || a.Memory < 0 || a.Memory >= int64(it.MemoryMiB)*mib || template.Price.Amount <= 0 {
			t.Errorf("%s: allocatable %+v at %v", it.Name, a, template.Price)
		}
	}
}

func TestDiskFollowsTheVolume(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*subject)
		min, max int64
	}{
		"default":         {func(*subject) {}, 16, 17},
		"launch template": {func(s *subject) { s.Types[0].Boot.DiskGiB = 100 }, 88, 89},
		"managed group":   {func(s *subject) { s.Nodegroup = &model.Nodegroup{DiskGiB: 50} }, 43, 44},
		"instance store":  {func(s *subject) { s.Types[0].Boot = model.Boot{DiskGiB: 20, LocalDisks: true} }, 61, 62},
	} {
		s := groupOf("m5d.large")
		c.change(s)
		if got := s.node(t).Allocatable.Storage; got < c.min*gib || got > c.max*gib {
			t.Errorf("%s: %s, want %d to %d GiB", name, quantity(model.Storage, got), c.min, c.max)
		}
	}
}

func TestAcceleratorsGoByTheirMaker(t *testing.T) {
	for instanceType, want := range map[string][]string{
		"g4dn.12xlarge": {nvidiaGPU},
		"g6f.large":     {nvidiaGPU},
		"g4ad.xlarge":   {"amd.com/gpu"},
		"inf2.xlarge":   {"aws.amazon.com/neuron", "aws.amazon.com/neuroncore"},
		"m5.large":      nil,
	} {
		if got := groupOf(instanceType).build(t).Awaited; !slices.Equal(got, want) {
			t.Errorf("%s awaits %v, want %v", instanceType, got, want)
		}
	}
	if got := groupOf("g4dn.12xlarge").node(t).Allocatable.Get(nvidiaGPU); got != 4 {
		t.Errorf("g4dn.12xlarge has %d GPUs, want 4", got)
	}
}

func TestAttachLimitFollowsTheType(t *testing.T) {
	for instanceType, want := range map[string]int{"m5.large": 25, "m7i.large": 31} {
		if got := groupOf(instanceType).node(t).AttachLimits[ebsDriver]; got != want {
			t.Errorf("%s attaches %d volumes, want %d", instanceType, got, want)
		}
	}
}

func TestWindowsGroupNeedsNoTags(t *testing.T) {
	s := groupOf("m5.large")
	s.Nodegroup = &model.Nodegroup{ImageType: "WINDOWS_CORE_2022_x86_64"}
	if n := s.node(t); n.Labels[corev1.LabelOSStable] != "windows" || n.Allocatable.Get(windowsAddress) != 9 {
		t.Errorf("labels %v, allocatable %+v", n.Labels, n.Allocatable)
	}
}

func TestArchitectureFollowsTheType(t *testing.T) {
	for instanceType, want := range map[string]string{"m6a.2xlarge": "amd64", "m6g.2xlarge": "arm64"} {
		if got := groupOf(instanceType).node(t).Labels[corev1.LabelArchStable]; got != want {
			t.Errorf("%s is %s, want %s", instanceType, got, want)
		}
	}
	wantWarning(t, groupOf("m6a.large", "m6g.large").build(t), "architecture")
}

func TestEachZoneHasItsNode(t *testing.T) {
	s := groupOf("m5.large")
	s.Zones, s.ZoneIDs = []string{"us-east-1a", "us-east-1b"}, map[string]string{"us-east-1b": "use1-az4"}
	nodes := s.build(t).Nodes
	for i, zone := range s.Zones {
		for _, key := range zoneLabels {
			if got := nodes[i].Labels[key]; got != zone {
				t.Errorf("%s = %q, want %q", key, got, zone)
			}
		}
		if got := nodes[i].Labels[zoneIDLabel]; got != s.ZoneIDs[zone] {
			t.Errorf("%s has id %q", zone, got)
		}
	}
}

func TestManagedGroupGivesLabelsAndTaints(t *testing.T) {
	s := groupOf("m5.large")
	s.Tags = map[string]string{ClusterTag: "c", NodegroupTag: "batch", labelTag + "pool": "stale"}
	lasting := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
	s.Nodegroup = &model.Nodegroup{
		CapacityType: "SPOT", Labels: map[string]string{"pool": "batch"}, Tags: map[string]string{resourceTag + "example.com/fuse": "2"},
		Taints: []corev1.Taint{lasting, {Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoExecute}},
	}
	n := s.node(t)
	for key, want := range map[string]string{"pool": "batch", eksLabel + "nodegroup": "batch", eksLabel + "capacityType": "SPOT", "nodegroup-name": "batch"} {
		if n.Labels[key] != want {
			t.Errorf("%s = %q, want %q", key, n.Labels[key], want)
		}
	}
	if diff := cmp.Diff([]corev1.Taint{lasting}, n.Taints); diff != "" || n.Allocatable.Get("example.com/fuse") != 2 {
		t.Errorf("allocatable %+v, taints %s", n.Allocatable, diff)
	}
}

func TestMixedSizesCountOnWhatEveryTypeOffers(t *testing.T) {
	template := groupOf("c5.xlarge", "c5.large", "g4dn.xlarge").build(t)
	want := groupOf("c5.large").node(t).Allocatable
	if got := template.Nodes[0].Allocatable; !got.Equal(want) {
		t.Errorf("allocatable = %+v, want %+v", got, want)
	}
	wantWarning(t, template, "c5.xlarge", "c5.large", "unequal")
	if w := groupOf("m5.large", "m5a.large", "m6i.large").build(t).Warnings; len(w) > 0 {
		t.Errorf("equal sizes warn: %q", w)
	}
}

func TestWeightsPriceTheLightestNode(t *testing.T) {
	s := groupOf("m5.2xlarge", "m5.large")
	s.Types[0].Units, s.Types[1].Units = 8, 2
	template := s.build(t)
	if list, _ := template.PriceOf("m5.2xlarge"); template.Units != 2 || template.ListPrice.Amount != 0.096 || list.Amount != 0.384 {
		t.Errorf("%d units at %v, and an m5.2xlarge at %v", template.Units, template.ListPrice.Amount, list.Amount)
	}
}

func TestPrices(t *testing.T) {
	spot := catalog.Price{Amount: 0.03, Currency: "USD"}
	for name, c := range map[string]struct {
		change     func(*subject)
		list, real float64
		estimated  bool
	}{
		"On-Demand":          {func(*subject) {}, 0.096, 0.096, false},
		"Spot":               {func(s *subject) { s.Spot, s.Types[0].SpotPrice = true, spot }, 0.096, 0.03, false},
		"Spot with no price": {func(s *subject) { s.Spot = true }, 0.096, 0.0384, true},
		"blend":              {func(s *subject) { s.Spot, s.OnDemandPercent, s.Types[0].SpotPrice = true, 50, spot }, 0.096, 0.063, true},
		"tag":                {func(s *subject) { s.Spot, s.Tags[PriceTag] = true, " $0.05" }, 0.05, 0.05, false},
		"prepaid":            {func(s *subject) { s.Tags[PriceTag] = "0" }, leastPrice, leastPrice, false},
	} {
		s := groupOf("m5.large")
		c.change(s)
		got := s.build(t)
		if math.Abs(got.ListPrice.Amount-c.list)+math.Abs(got.Price.Amount-c.real) > 1e-9 || got.Price.Estimated != c.estimated {
			t.Errorf("%s: list %+v, real %+v", name, got.ListPrice, got.Price)
		}
	}
}

func TestUnknownTypeNamesTheCauseAndTheTag(t *testing.T) {
	s := groupOf()
	s.Notes = []string{"a permission is denied"}
	_, err := Build(&s.Group, &s.Definition, nil, &s.config)
	if err == nil || !strings.Contains(err.Error(), s.Notes[0]) || !strings.Contains(err.Error(), labelTag+instanceTypeLabel) {
		t.Errorf("error = %v", err)
	}
}

func TestEveryFigureHasASource(t *testing.T) {
	s := groupOf("g4dn.xlarge")
	s.Tags[taintTag+"gpu"] = ":NoSchedule"
	var names []string
	for _, f := range s.build(t).Figures {
		if names = append(names, f.Name); f.Source == "" || f.Value == "" {
			t.Errorf("incomplete figure %+v", f)
		}
	}
	for _, want := range []string{"instance type", "allocatable memory", "allocatable nvidia.com/gpu", "label kubernetes.io/arch", "taint gpu", "list price"} {
		if !slices.Contains(names, want) {
			t.Errorf("no figure %q among %q", want, names)
		}
	}
}
