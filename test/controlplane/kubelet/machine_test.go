package kubelet

import (
	"testing"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

func TestAllocatableFollowsTheEKSImage(t *testing.T) {
	for name, want := range map[string]struct{ milliCPU, pods, reservedMiB int64 }{
		"t3.medium":   {1930, 17, 542},
		"m5.xlarge":   {3920, 58, 993},
		"m5.4xlarge":  {15890, 234, 2929},
		"m5.24xlarge": {95690, 737, 8462},
	} {
		instanceType, _ := catalog.BuiltinType(name)
		capacity, allocatable := Machine{Type: instanceType}.resources()
		got := want
		got.milliCPU, got.pods = allocatable.Cpu().MilliValue(), allocatable.Pods().Value()
		got.reservedMiB = (capacity.Memory().Value() - allocatable.Memory().Value()) / mebibyte
		if got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
