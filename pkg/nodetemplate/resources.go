package nodetemplate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// resources returns a node with what every type of the group offers.
func (d *draft) resources() *model.Node {
	common := d.shapeOf(d.types[0])
	for _, t := range d.types[1:] {
		common.narrow(d.shapeOf(t))
	}
	for _, name := range slices.Sorted(maps.Keys(d.tags.resources)) {
		stated := d.tags.resources[name]
		if real := common.allocatable.Get(name); common.sources[name] == fromNodes && real < stated {
			d.warn("tag %s%s promises %s, but real nodes offer %s, so a node may be bought that its pod does not fit; correct or remove the tag",
				resourceTag, name, quantity(name, stated), quantity(name, real))
		}
		common.set(name, stated, stated, fromTag)
	}
	for _, amount := range common.allocatable.Extended {
		// Every type has branch interfaces, but few clusters switch them on.
		if (amount.Name != podENI || common.sources[podENI] != fromType) && !strings.HasPrefix(amount.Name, "hugepages-") {
			d.Awaited = append(d.Awaited, amount.Name)
		}
	}
	d.describeShape(common)
	return &model.Node{Capacity: common.capacity, Allocatable: common.allocatable, AttachLimits: common.attachLimits, Devices: common.slices}
}

func (d *draft) describeShape(common shape) {
	for name, value := range common.allocatable.All() {
		d.figure("allocatable "+name, quantity(name, value), common.sources[name])
	}
	for _, slice := range common.slices {
		d.figure("devices of "+slice.Driver, fmt.Sprint(len(slice.Devices)), fromNodes)
	}
	for _, driver := range slices.Sorted(maps.Keys(common.attachLimits)) {
		source := fromType
		if len(d.lesson.shape(d.Type).AttachLimits) > 0 {
			source = fromNodes
		}
		d.figure("volumes of "+driver, fmt.Sprint(common.attachLimits[driver]), source)
	}
	for name, value := range d.StaticPods.All() {
		d.figure("static pods' "+name, quantity(name, value), fromNodes)
	}
}

// shapeOf corrects the estimate for a type by the group's real nodes of that type.
func (d *draft) shapeOf(t model.LaunchType) shape {
	s, seen := d.estimate(t), d.lesson.shape(t.Name)
	s.slices = d.devicesOf(t.Name)
	// A card that is shared out goes by other names, or is in a resource slice. But a device that is merely
	// absent is not unlearned: an empty group could never show that its plugin has been repaired.
	if seen.Allocatable.Get(nvidiaGPU) == 0 && (offers(seen.Allocatable, nvidiaGPU) || slices.ContainsFunc(seen.Devices, isNVIDIA)) {
		s.set(nvidiaGPU, 0, 0, fromNodes)
	}
	for name, value := range seen.Allocatable.All() {
		restated := d.lesson.Former && (s.sources[name] == fromUserData || name == model.Storage && t.Boot.DiskGiB > 0)
		if !restated {
			s.set(name, max(seen.Capacity.Get(name), value), value, fromNodes)
		}
	}
	if len(seen.AttachLimits) > 0 {
		s.attachLimits = seen.AttachLimits
	}
	return s
}

// narrow lowers each figure to the other shape's, where that is less.
func (s *shape) narrow(other shape) {
	for name, value := range s.allocatable.All() {
		if less := other.allocatable.Get(name); less < value {
			s.set(name, other.capacity.Get(name), less, other.sources[name])
		}
	}
	s.attachLimits = lowerLimits(s.attachLimits, other.attachLimits)
	if countDevices(other.slices) < countDevices(s.slices) {
		s.slices = other.slices
	}
}

// lowerLimits takes a driver that only one side knows to have that side's limit.
func lowerLimits(a, b map[string]int) map[string]int {
	if len(a) == 0 {
		return b
	}
	lower := maps.Clone(a)
	for driver, limit := range b {
		if old, found := lower[driver]; !found || limit < old {
			lower[driver] = limit
		}
	}
	return lower
}

// offers counts a slice of an NVIDIA card, under whatever name, as the card.
func offers(r model.Resources, name string) bool {
	return r.Get(name) > 0 || name == nvidiaGPU &&
		slices.ContainsFunc(r.Extended, func(a model.Amount) bool { return strings.HasPrefix(a.Name, "nvidia.com/") })
}

func quantity(name string, value int64) string {
	switch {
	case name == model.CPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI).String()
	case value >= mib && (name == model.Memory || name == model.Storage || strings.HasPrefix(name, "hugepages-")):
		return resource.NewQuantity(value/mib*mib, resource.BinarySI).String()
	}
	return fmt.Sprint(value)
}
