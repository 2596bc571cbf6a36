package nodetemplate

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	// witnessesPerType is how many of the newest nodes are looked at, so that a large group costs little.
	witnessesPerType = 5
	// labelWait gives the agents on a node that has become ready the time to label it.
	labelWait = time.Minute
)

// witness is a real node that may be learned from.
type witness struct {
	*model.Host
	instance *model.Instance
	// settled is true if the node has finished starting and is in ordinary service.
	settled bool
}

// Learn returns the lesson that a group's nodes teach, which is previous itself if they teach nothing
// new, and nil if nothing is known. Sizes count as soon as a node registers; labels and taints once it
// has settled.
func Learn(g *model.Group, definition *model.Definition, previous *Lesson, cluster *model.Cluster, config *Config, now time.Time) *Lesson {
	basis := basisOf(g, definition)
	if !previous.holdsFor(basis) {
		previous = nil
	}
	witnesses, former := findWitnesses(g, definition, cluster, config, now)
	// What outdated nodes have shown serves until a current one has settled.
	if len(witnesses) == 0 || former && previous != nil && !previous.Former {
		return previous
	}
	var l Lesson
	if previous != nil {
		l = *previous
	}
	l.Basis = Basis{basis.Group, cmp.Or(basis.Template, l.Basis.Template), cmp.Or(basis.Nodegroup, l.Basis.Nodegroup)}
	settled := slices.DeleteFunc(slices.Clone(witnesses), func(w witness) bool { return !w.settled })
	if l.Former && !former && len(settled) > 0 {
		l = Lesson{Basis: l.Basis}
	}
	l.Former = l.Former || former
	l.learnShapes(witnesses, cluster)
	if len(settled) > 0 {
		l.learnLabels(settled)
		l.learnTaints(settled, config)
		l.learnKubelet(settled)
		l.Settled = true
	}
	if previous != nil && reflect.DeepEqual(&l, previous) {
		return previous
	}
	return &l
}

// findWitnesses returns the newest nodes of each type, settled ones first. They are outdated ones, and
// former is true, only if there are no others.
func findWitnesses(g *model.Group, definition *model.Definition, cluster *model.Cluster, config *Config, now time.Time) (found []witness, former bool) {
	var current, outdated []witness
	for i := range g.Instances {
		instance := &g.Instances[i]
		h := cluster.HostOf(instance.ID)
		if h == nil || instance.State != model.Active || h.Node.Allocatable.MilliCPU == 0 || h.Node.Allocatable.Memory == 0 {
			continue
		}
		w := witness{h, instance, settled(h.Node, config, now)}
		if isCurrent(instance, definition) {
			current = append(current, w)
		} else {
			outdated = append(outdated, w)
		}
	}
	if found, former = current, len(current) == 0; former {
		found = outdated
	}
	slices.SortStableFunc(found, func(a, b witness) int { return cmp.Compare(b.rank(), a.rank()) })
	taken := map[string]int{}
	return slices.DeleteFunc(found, func(w witness) bool {
		taken[w.instance.Type]++
		return taken[w.instance.Type] > witnessesPerType
	}), former
}

func (w witness) rank() model.Instant {
	if w.settled {
		return w.Node.Created + 1<<40
	}
	return w.Node.Created
}

func isCurrent(instance *model.Instance, definition *model.Definition) bool {
	return !instance.Outdated && (len(definition.Types) == 0 || slices.ContainsFunc(definition.Types, func(t model.LaunchType) bool {
		return t.Name == instance.Type && (t.Boot.Version == instance.Version || t.Boot.Version == 0 || instance.Version == 0)
	}))
}

// settled waits longer for a tainted node, since only time tells an undeclared start-up taint from a
// lasting one.
func settled(n *model.Node, config *Config, now time.Time) bool {
	if !Ready(n, config) || n.Deleting || n.RemovingSince != 0 || n.Cordoned && !config.ScaleFromUnschedulable || now.Sub(n.Since.Time()) < labelWait {
		return false
	}
	return now.Sub(n.Created.Time()) >= taintWait || !slices.ContainsFunc(n.Taints, config.lasting)
}

// learnShapes takes the least of each size. Of a device it takes the most, since a plugin that is late
// or a card that is broken says nothing of the next node.
func (l *Lesson) learnShapes(witnesses []witness, cluster *model.Cluster) {
	shapes := map[string]Shape{}
	for _, w := range witnesses {
		name, n := w.instance.Type, w.Node
		s, started := shapes[name]
		if !started {
			s = Shape{Capacity: sizes(n.Capacity), Allocatable: sizes(n.Allocatable), Units: w.instance.Units}
			if old := l.Shapes[name]; !w.settled {
				s.Allocatable.Extended = old.Allocatable.Extended
			}
		}
		s.Capacity = leastSizes(s.Capacity, n.Capacity)
		s.Allocatable = leastSizes(s.Allocatable, n.Allocatable)
		for _, a := range n.Allocatable.Extended {
			if a.Value > s.Allocatable.Get(a.Name) {
				s.Allocatable = s.Allocatable.With(a.Name, a.Value)
			}
		}
		s.AttachLimits = lowerLimits(s.AttachLimits, cluster.AttachLimits(n.Name))
		if w.settled && len(s.Devices) == 0 {
			s.Devices = learnDevices(cluster.DeviceSlices(n.Name), l.Shapes[name].Devices)
		}
		shapes[name] = s
	}
	for name, old := range l.Shapes {
		s, seen := shapes[name]
		if !seen {
			s = old
		}
		if len(s.AttachLimits) == 0 {
			s.AttachLimits = old.AttachLimits
		}
		if len(s.Devices) == 0 {
			s.Devices = old.Devices
		}
		shapes[name] = s
	}
	l.Shapes = shapes
}

func sizes(r model.Resources) model.Resources {
	r.Extended = nil
	return r
}

func leastSizes(a, b model.Resources) model.Resources {
	a.MilliCPU, a.Memory, a.Storage, a.Pods = min(a.MilliCPU, b.MilliCPU), min(a.Memory, b.Memory), min(a.Storage, b.Storage), min(a.Pods, b.Pods)
	return a
}

func (l *Lesson) learnLabels(settled []witness) {
	first := settled[0].Node
	all := func(holds func(*model.Node) bool) bool {
		return !slices.ContainsFunc(settled, func(w witness) bool { return !holds(w.Node) })
	}
	l.Labels, l.ZoneLabels = nil, nil
	for _, key := range slices.Sorted(maps.Keys(first.Labels)) {
		value := first.Labels[key]
		switch {
		case ownLabel(key, value, settled[0]):
		case value != "" && all(func(n *model.Node) bool { return n.Labels[key] == n.Labels[corev1.LabelTopologyZone] }):
			l.ZoneLabels = append(l.ZoneLabels, key)
		case all(func(n *model.Node) bool { other, found := n.Labels[key]; return found && other == value }):
			l.Labels = with(l.Labels, key, value)
		}
	}
	l.ZoneIDs = maps.Clone(l.ZoneIDs)
	for _, w := range settled {
		if id := w.Node.Labels[zoneIDLabel]; id != "" {
			l.ZoneIDs = with(l.ZoneIDs, w.instance.Zone, id)
		}
	}
}

// ownLabel is true of a label that tells of this node alone, or that the template works out by itself.
func ownLabel(key, value string, w witness) bool {
	switch key {
	case corev1.LabelHostname, zoneIDLabel, instanceTypeLabel, corev1.LabelInstanceType, corev1.LabelArchStable, "beta.kubernetes.io/arch",
		corev1.LabelNodeExcludeBalancers:
		return true
	}
	return value == w.Node.Name || strings.Contains(value, w.instance.ID) || slices.Contains(zoneLabels, key) ||
		strings.HasPrefix(key, "topology.k8s.aws/network-node-layer")
}

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

// learnTaints keeps those that every node has. One that turns up later on a lone node was put there by hand.
func (l *Lesson) learnTaints(settled []witness, config *Config) {
	var common []corev1.Taint
	for _, t := range settled[0].Node.Taints {
		everywhere := !slices.ContainsFunc(settled, func(w witness) bool { return !hasTaint(w.Node.Taints, t) })
		if config.lasting(t) && everywhere && (!l.Settled || len(settled) > 1 || hasTaint(l.Taints, t)) {
			common = append(common, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	slices.SortFunc(common, compareTaints)
	l.Taints = common
}

// learnKubelet takes the features that every kubelet declares, and the most that one runs by itself.
func (l *Lesson) learnKubelet(settled []witness) {
	l.Features, l.StaticPods = append([]string{}, settled[0].Node.Features...), model.Resources{}
	for _, w := range settled {
		l.Features = slices.DeleteFunc(l.Features, func(f string) bool { return !slices.Contains(w.Node.Features, f) })
		var static model.Resources
		for _, p := range w.Pods {
			if p.Traits.Mirror {
				static = static.Add(p.Kind.Requests)
			}
		}
		l.StaticPods = l.StaticPods.Max(static)
	}
}
