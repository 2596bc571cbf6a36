package nodetemplate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Lesson is what a group's real nodes have shown. It is immutable, and small enough to be stored, so
// that it outlives both the nodes and the process.
type Lesson struct {
	Basis Basis `json:"basis"`
	// Former is true if it comes from nodes of an earlier launch template, for want of others.
	Former bool `json:"former,omitempty"`
	// Shapes is by instance type.
	Shapes map[string]Shape `json:"shapes,omitempty"`

	// Settled is true once a node has finished starting. The rest is known only then.
	Settled bool `json:"settled,omitempty"`
	// Labels and Taints are those that all nodes had, apart from ZoneLabels, which hold the node's zone.
	Labels     map[string]string `json:"labels,omitempty"`
	ZoneLabels []string          `json:"zoneLabels,omitempty"`
	ZoneIDs    map[string]string `json:"zoneIDs,omitempty"`
	Taints     []corev1.Taint    `json:"taints,omitempty"`
	Features   []string          `json:"features,omitzero"`
	StaticPods model.Resources   `json:"staticPods,omitzero"`
}

// Shape is what the nodes of one instance type offered.
type Shape struct {
	Capacity     model.Resources `json:"capacity"`
	Allocatable  model.Resources `json:"allocatable"`
	AttachLimits map[string]int  `json:"attachLimits,omitempty"`
	// Devices is the resource slices that one of them published.
	Devices []*resourcev1.ResourceSliceSpec `json:"devices,omitempty"`
	Units   int                             `json:"units"`
}

// Basis identifies the definition under which a lesson was learned. A part that could not be read is
// zero and matches anything, so that a passing outage does not void a lesson.
type Basis struct {
	Group     uint64 `json:"group"`
	Template  uint64 `json:"template,omitempty"`
	Nodegroup uint64 `json:"nodegroup,omitempty"`
}

func basisOf(g *model.Group, definition *model.Definition) Basis {
	t := readTags(g, &model.Definition{})
	// The mix of markets does not change what a node is.
	source := g.Source
	source.SpotPercent = 0
	b := Basis{Group: model.Digest(source, t.labels, t.taints, t.resources)}
	var versions []int
	for _, t := range definition.Types {
		if t.Boot.Version > 0 {
			versions = append(versions, t.Boot.Version)
		}
	}
	if slices.Sort(versions); len(versions) > 0 {
		b.Template = model.Digest(slices.Compact(versions))
	}
	if n := definition.Nodegroup; n != nil {
		b.Nodegroup = model.Digest(n.Labels, n.Taints)
	}
	return b
}

func (l *Lesson) holdsFor(b Basis) bool {
	match := func(x, y uint64) bool { return x == y || x == 0 || y == 0 }
	return l != nil && l.Basis.Group == b.Group && match(l.Basis.Template, b.Template) && match(l.Basis.Nodegroup, b.Nodegroup)
}

// confirms is true if the labels and taints are those of nodes launched as the next will be.
func (l *Lesson) confirms() bool { return l.Settled && !l.Former }

func (l *Lesson) shape(instanceType string) Shape {
	if l == nil {
		return Shape{}
	}
	return l.Shapes[instanceType]
}

// types serves an empty group whose launch template cannot be read.
func (l *Lesson) types(region string) []model.LaunchType {
	var types []model.LaunchType
	for _, name := range slices.Sorted(maps.Keys(l.Shapes)) {
		if t, known := catalog.BuiltinType(name); known {
			types = append(types, model.LaunchType{InstanceType: t, Units: l.Shapes[name].Units, OnDemand: catalog.BuiltinPrices(region).Price(t)})
		}
	}
	return types
}
