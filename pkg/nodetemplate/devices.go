package nodetemplate

import (
	"maps"
	"slices"
	"strings"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// learnDevices returns a node's resource slices without what ties them to it. Serial numbers differ on
// every node, so the slices already known stand for as long as they have as many devices of each driver.
func learnDevices(published []*model.DeviceSlice, known []*resourcev1.ResourceSliceSpec) []*resourcev1.ResourceSliceSpec {
	var specs []*resourcev1.ResourceSliceSpec
	for _, slice := range published {
		superseded := slices.ContainsFunc(published, func(other *model.DeviceSlice) bool {
			return other.Spec.Driver == slice.Spec.Driver && other.Spec.Pool.Name == slice.Spec.Pool.Name && other.Spec.Pool.Generation > slice.Spec.Pool.Generation
		})
		if !superseded {
			specs = append(specs, slice.Spec)
		}
	}
	if maps.Equal(devicesByDriver(specs), devicesByDriver(known)) {
		return known
	}
	for i, spec := range specs {
		specs[i] = spec.DeepCopy()
		specs[i].NodeName, specs[i].Pool.Generation = nil, 0
		for j := range specs[i].Devices {
			specs[i].Devices[j].Taints = nil
		}
	}
	return specs
}

func devicesByDriver(specs []*resourcev1.ResourceSliceSpec) map[string]int {
	counts := map[string]int{}
	for _, spec := range specs {
		counts[spec.Driver] += len(spec.Devices)
	}
	return counts
}

func countDevices(specs []*resourcev1.ResourceSliceSpec) (n int) {
	for _, spec := range specs {
		n += len(spec.Devices)
	}
	return n
}

func isNVIDIA(spec *resourcev1.ResourceSliceSpec) bool {
	return strings.HasSuffix(spec.Driver, "nvidia.com")
}

// devicesOf borrows from another group's nodes of the type until one of the group's own has settled.
func (d *draft) devicesOf(instanceType string) []*resourcev1.ResourceSliceSpec {
	specs := d.lesson.shape(instanceType).Devices
	for _, peer := range d.peers {
		if len(specs) == 0 && !d.lesson.Settled {
			specs = peer.shape(instanceType).Devices
		}
	}
	return specs
}

// Publishes reports whether a node has the resource slices that its template promised, or has had long
// enough to publish them. The template may be nil.
func Publishes(n *model.Node, t *Template, cluster *model.Cluster, now time.Time) bool {
	return t == nil || !now.Before(UsableBy(n)) || !slices.ContainsFunc(t.Nodes[0].Devices, func(spec *resourcev1.ResourceSliceSpec) bool {
		return !slices.ContainsFunc(cluster.DeviceSlices(n.Name), func(slice *model.DeviceSlice) bool { return slice.Spec.Driver == spec.Driver })
	})
}
