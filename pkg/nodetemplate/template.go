// Package nodetemplate works out the node that a group's next instance will become.
//
// A template is built in layers, each correcting the last: the instance type and EKS's defaults, the
// launch template, what real nodes have shown, and the group's tags.
package nodetemplate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Config holds the flags that bear on templates and on when a node counts as usable.
type Config struct {
	StartupTaints, StartupTaintPrefixes, StatusTaints []string
	// ScaleFromUnschedulable lets a cordoned node stand for its group.
	ScaleFromUnschedulable bool
}

// Template is what every new node of a group can be counted on to offer. It is immutable.
type Template struct {
	// Nodes has one node for each of the group's zones, in their order, without name or hostname label.
	Nodes []*model.Node
	// StaticPods is what the kubelet runs by itself. DaemonSets are not included.
	StaticPods model.Resources
	// Awaited names the extended resources that a new node is not usable without.
	Awaited []string
	// Type is the instance type planned on, and Units the capacity units to request for one node.
	Type  string
	Units int
	// ListPrice is the On-Demand price of a node, and Price what it really costs: the Spot price, or a
	// stated discount. A price tag sets both.
	ListPrice, Price catalog.Price
	// Prices holds the same for an instance of each type that the group has or may launch.
	Prices          map[string]Prices
	Burstable, Spot bool
	// Learned is true once a real node has corrected the template.
	Learned  bool
	Figures  []Figure
	Warnings []string
}

// Figure is one fact of a template and where it came from.
type Figure struct{ Name, Value, Source string }

// The sources that several figures share.
const (
	fromType      = "instance type"
	fromGroup     = "group"
	fromTemplate  = "launch template"
	fromUserData  = "user data"
	fromNodegroup = "managed node group"
	fromNodes     = "real nodes"
	fromTag       = "tag"
)

// draft is a template in the making.
type draft struct {
	group      *model.Group
	definition *model.Definition
	config     *Config
	// lesson is empty if there is none or it is void.
	lesson *Lesson
	peers  []*Lesson
	tags   tags
	types  []model.LaunchType
	*Template
}

// Build returns a group's template. The lesson may be nil. Peers is the lessons of any other groups,
// which tell how much memory an instance type really has.
func Build(g *model.Group, definition *model.Definition, lesson *Lesson, config *Config, peers ...*Lesson) (*Template, error) {
	if !lesson.holdsFor(basisOf(g, definition)) {
		lesson = &Lesson{}
	}
	d := &draft{group: g, definition: definition, config: config, lesson: lesson, peers: peers, tags: readTags(g, definition), types: definition.Types}
	if len(d.types) == 0 {
		d.types = lesson.types(definition.Region)
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	d.Template = &Template{
		Type: d.types[0].Name, Units: max(d.types[0].Units, 1), Spot: definition.Spot,
		StaticPods: lesson.StaticPods, Learned: len(lesson.Shapes) > 0, Warnings: d.tags.warnings,
	}
	for _, t := range d.types {
		// AWS may fill a request with the lightest type, so that is all that one node is sure to be.
		d.Units, d.Burstable = min(d.Units, max(t.Units, 1)), d.Burstable || t.Burstable
	}
	d.describeTypes()
	node := d.resources()
	node.Taints, node.Features, node.Ready = d.taints(), lesson.Features, true
	d.placeInZones(node, d.labels())
	d.price()
	return d.Template, nil
}

func (d *draft) check() error {
	if len(d.group.Zones) == 0 {
		return errors.New("the group names no Availability Zone")
	}
	if len(d.types) > 0 {
		return nil
	}
	why := cmp.Or(strings.Join(slices.Concat(d.definition.Notes, d.definition.Lacks), "; "), "its launch template names none")
	return fmt.Errorf("the instance type is unknown (%s); put that right, or tag the group %s%s with the type", why, labelTag, instanceTypeLabel)
}

func (d *draft) describeTypes() {
	const shown = 8
	var names []string
	for _, t := range d.types[:min(len(d.types), shown)] {
		names = append(names, t.Name)
	}
	if len(d.types) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(d.types)-shown))
	}
	source := fromTemplate
	switch {
	case len(d.definition.Types) == 0:
		source = fromNodes
	case d.definition.Guessed:
		source = "running instances or tags"
	case len(d.group.Source.Overrides) > 0:
		source = "mixed instances policy"
	}
	d.figure("instance type", strings.Join(names, ", "), source)
	d.figure("zones", strings.Join(d.group.Zones, ", "), fromGroup)
	if d.Units > 1 {
		d.figure("capacity units", fmt.Sprint(d.Units), fromGroup)
	}
	first := d.types[0]
	if i := slices.IndexFunc(d.types, func(t model.LaunchType) bool { return t.KubernetesArch() != first.KubernetesArch() }); i >= 0 {
		d.warn("%s and %s differ in architecture, and AWS picks which is launched; pods that need one of the two need a group of their own", first.Name, d.types[i].Name)
	}
	if i := slices.IndexFunc(d.types, func(t model.LaunchType) bool { return !alike(t, first) }); i >= 0 {
		d.warn("%s and %s are of unequal size, so a new node is counted on only for what every type offers; put each size in a group of its own", first.Name, d.types[i].Name)
	}
}

// alike allows for the small differences in memory between generations of one family.
func alike(a, b model.LaunchType) bool {
	return a.VCPU == b.VCPU && min(a.MemoryMiB, b.MemoryMiB)*10 >= max(a.MemoryMiB, b.MemoryMiB)*9 && a.GPU.Count == b.GPU.Count
}

func (d *draft) figure(name, value, source string) {
	d.Figures = append(d.Figures, Figure{name, value, source})
}

func (d *draft) warn(format string, args ...any) {
	d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...))
}
