package nodetemplate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	instanceTypeLabel = corev1.LabelInstanceTypeStable
	acceleratorLabel  = "k8s.amazonaws.com/accelerator"
	zoneIDLabel       = "topology.k8s.aws/zone-id"
	eksLabel          = "eks.amazonaws.com/"
)

var zoneLabels = []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone"}

// labelSet is labels with the source of each.
type labelSet struct{ values, sources map[string]string }

// add overrides earlier values.
func (s labelSet) add(source string, labels map[string]string) {
	for key, value := range labels {
		s.values[key], s.sources[key] = value, source
	}
}

// labels returns those that are the same in every zone.
func (d *draft) labels() labelSet {
	s := labelSet{map[string]string{}, map[string]string{}}
	first := d.types[0]
	if !d.lesson.Settled {
		s.add("as Cluster Autoscaler assumes", d.assumedLabels())
	}
	// Outdated nodes yield to what the group now says; current ones show what has come of it.
	if d.lesson.Former {
		s.add("outdated nodes", d.lesson.Labels)
	}
	s.add(fromType, typeLabels(first, d.system(first)))
	s.add(fromGroup, map[string]string{corev1.LabelTopologyRegion: d.definition.Region, corev1.LabelFailureDomainBetaRegion: d.definition.Region})
	if name := d.group.Tags[NodegroupTag]; name != "" {
		s.add(fromNodegroup, d.nodegroupLabels(name))
	}
	if !d.lesson.confirms() {
		s.add(fromUserData, first.Boot.Labels)
	}
	if !d.lesson.Former {
		s.add(fromNodes, d.lesson.Labels)
	}
	s.add(fromTag, d.tags.labels)
	if n := d.definition.Nodegroup; n != nil {
		s.add(fromNodegroup, n.Labels)
	}
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		d.figure("label "+key, s.values[key], s.sources[key])
	}
	return s
}

func typeLabels(t model.LaunchType, system model.System) map[string]string {
	os := "linux"
	if system == model.Windows {
		os = "windows"
	}
	return map[string]string{
		corev1.LabelArchStable: t.KubernetesArch(), "beta.kubernetes.io/arch": t.KubernetesArch(),
		corev1.LabelOSStable: os, "beta.kubernetes.io/os": os,
		instanceTypeLabel: t.Name, corev1.LabelInstanceType: t.Name,
	}
}

func (d *draft) nodegroupLabels(name string) map[string]string {
	capacityType := "ON_DEMAND"
	if d.definition.Spot {
		capacityType = "SPOT"
	}
	labels := map[string]string{eksLabel + "nodegroup": name, eksLabel + "capacityType": capacityType}
	if n := d.definition.Nodegroup; n != nil {
		labels[eksLabel+"capacityType"] = cmp.Or(n.CapacityType, capacityType)
	}
	if image := d.types[0].Boot.Image; strings.HasPrefix(image, "ami-") {
		labels[eksLabel+"nodegroup-image"] = image
	}
	return labels
}

// assumedLabels are those that Cluster Autoscaler makes up for an empty group. Some users put them on
// their nodes for that reason.
func (d *draft) assumedLabels() map[string]string {
	labels := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(d.group.Tags)) {
		if _, name, found := strings.Cut(key, "eks:"); found && name != "" {
			labels[name] = d.group.Tags[key]
		}
	}
	if n := d.definition.Nodegroup; n != nil {
		labels["amiType"], labels["k8sVersion"] = n.ImageType, n.Version
		if n.DiskGiB > 0 {
			labels["diskSize"] = fmt.Sprint(n.DiskGiB)
		}
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

// placeInZones makes a copy of the node for each zone. A tag wins here too.
func (d *draft) placeInZones(node *model.Node, labels labelSet) {
	for _, zone := range d.group.Zones {
		n := *node
		n.Labels = maps.Clone(labels.values)
		set := func(key, value string) {
			if value != "" && labels.sources[key] != fromTag {
				n.Labels[key] = value
			}
		}
		for _, key := range slices.Concat(zoneLabels, d.lesson.ZoneLabels) {
			set(key, zone)
		}
		set(zoneIDLabel, d.zoneID(zone))
		d.Nodes = append(d.Nodes, &n)
	}
}

func (d *draft) zoneID(zone string) string {
	id := cmp.Or(d.group.ZoneIDs[zone], d.lesson.ZoneIDs[zone])
	for _, peer := range d.peers {
		if peer != nil {
			id = cmp.Or(id, peer.ZoneIDs[zone])
		}
	}
	return id
}
