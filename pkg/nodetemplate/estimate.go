package nodetemplate

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	nvidiaGPU      = "nvidia.com/gpu"
	podENI         = "vpc.amazonaws.com/pod-eni"
	windowsAddress = "vpc.amazonaws.com/PrivateIPv4Address"
	ebsDriver      = "ebs.csi.aws.com"

	kubeletMaxPods = 110
	evictionMemory = 100 * mib
)

var gpuResources = map[string]string{"nvidia": nvidiaGPU, "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}

// hiddenMemory is the share of nominal memory that the hypervisor and the kernel keep, by size. It
// follows what EKS nodes have been reported to show, and stays level at both ends.
var hiddenMemory = []struct{ mib, share float64 }{{1024, 0.105}, {4096, 0.07}, {8192, 0.054}, {16384, 0.04}}

// shape is what a node of one instance type offers, with the source of each figure.
type shape struct {
	capacity, allocatable model.Resources
	attachLimits          map[string]int
	slices                []*resourcev1.ResourceSliceSpec
	sources               map[string]string
}

func (s *shape) set(name string, capacity, allocatable int64, source string) {
	s.capacity, s.allocatable = s.capacity.With(name, capacity), s.allocatable.With(name, max(allocatable, 0))
	s.sources[name] = source
}

// estimate works out a node as EKS's images set it up.
func (d *draft) estimate(t model.LaunchType) shape {
	s := shape{sources: map[string]string{}}
	system := d.system(t)
	cores := int64(cmp.Or(t.Boot.VCPU, t.VCPU))
	s.set(model.CPU, cores*1000, cores*1000-reservedCPU(cores), "instance type, less the kubelet's reservation")

	maxPods, source := d.maxPods(t, system)
	s.set(model.Pods, maxPods, maxPods, source)

	visible, source := d.visibleMemory(t)
	s.set(model.Memory, visible, visible-reservedMemory(t, system, maxPods)-evictionMemory, source+", less the kubelet's reservation")

	disk, source := d.disk(t, system)
	s.set(model.Storage, disk, disk-disk/10-gib, source+", less the kubelet's reservation")

	for name, count := range devices(t, system) {
		if count > 0 {
			s.set(name, int64(count), int64(count), fromType)
		}
	}
	if limit := attachLimit(t); limit > 0 {
		s.attachLimits = map[string]int{ebsDriver: limit}
	}
	return s
}

func (d *draft) system(t model.LaunchType) model.System {
	if n := d.definition.Nodegroup; n != nil {
		switch {
		case strings.HasPrefix(n.ImageType, "WINDOWS"):
			return model.Windows
		case strings.HasPrefix(n.ImageType, "BOTTLEROCKET"):
			return model.Bottlerocket
		}
	}
	if d.tags.labels[corev1.LabelOSStable] == "windows" {
		return model.Windows
	}
	return cmp.Or(t.Boot.System, model.AmazonLinux)
}

// reservedCPU is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedCPU(cores int64) int64 {
	return 60 + 10*min(cores-1, 1) + 5*min(max(cores-2, 0), 2) + max(cores-4, 0)*10/4
}

// addressPods is the number of pods that the VPC CNI has addresses for, and two on the host's network.
func addressPods(t model.LaunchType) int64 {
	if t.ENIs == 0 || t.IPv4PerENI == 0 {
		return kubeletMaxPods
	}
	return int64(t.ENIs*(t.IPv4PerENI-1) + 2)
}

func (d *draft) maxPods(t model.LaunchType, system model.System) (int64, string) {
	n := d.definition.Nodegroup
	switch {
	case t.Boot.MaxPods > 0:
		return int64(t.Boot.MaxPods), fromUserData
	case system == model.Windows:
		return kubeletMaxPods, "the kubelet's default"
	case n != nil && n.ImageType != "CUSTOM":
		limit := int64(110)
		if t.VCPU > 30 {
			limit = 250
		}
		if addressPods(t) > limit {
			return limit, "the cap on managed node groups"
		}
	}
	return addressPods(t), "the instance type's network interfaces"
}

// reservedMemory grows with the pods that the network allows. Only Bottlerocket goes by the limit in force.
func reservedMemory(t model.LaunchType, system model.System, maxPods int64) int64 {
	if system != model.Bottlerocket {
		maxPods = addressPods(t)
	}
	return (255 + 11*maxPods) * mib
}

func (d *draft) visibleMemory(t model.LaunchType) (int64, string) {
	var least int64
	for _, peer := range d.peers {
		if seen := peer.shape(t.Name).Capacity.Memory; seen > 0 && (least == 0 || seen < least) {
			least = seen
		}
	}
	if least > 0 {
		return least, "real nodes of this type"
	}
	nominal := float64(t.MemoryMiB)
	share := hiddenMemory[0].share
	for i, upper := range hiddenMemory[1:] {
		if lower := hiddenMemory[i]; nominal > lower.mib {
			share = lower.share + (upper.share-lower.share)*min((nominal-lower.mib)/(upper.mib-lower.mib), 1)
		}
	}
	return int64(nominal*(1-share)) * mib, fmt.Sprintf("instance type, less an estimated %.1f%% for the system", share*100)
}

// disk is the size of the kubelet's file system, which is a little under its volume's.
func (d *draft) disk(t model.LaunchType, system model.System) (int64, string) {
	size, source := int64(20*gib), "the default volume"
	switch n := d.definition.Nodegroup; {
	case t.Boot.LocalDisks && t.InstanceStorageGB > 0:
		size, source = int64(t.InstanceStorageGB)*1e9, "instance store"
	case t.Boot.DiskGiB > 0:
		size, source = int64(t.Boot.DiskGiB)*gib, fromTemplate
	case n != nil && n.DiskGiB > 0:
		size, source = int64(n.DiskGiB)*gib, fromNodegroup
	case system == model.Windows:
		size = 50 * gib
	}
	return size - max(size/1000, 76*mib), source
}

// devices returns the extended resources that appear once their plugins run.
func devices(t model.LaunchType, system model.System) map[string]int {
	counts := map[string]int{
		"aws.amazon.com/neuron":     t.Neuron.Devices,
		"aws.amazon.com/neuroncore": t.Neuron.Cores,
		"vpc.amazonaws.com/efa":     min(t.Boot.EFAs, t.EFAs),
	}
	if name, known := gpuResources[t.GPU.Maker]; known {
		counts[name] = max(t.GPU.Count, t.GPU.LogicalCount)
	}
	if system == model.Windows {
		counts[windowsAddress] = t.IPv4PerENI - 1
	} else {
		counts[podENI] = t.BranchENIs
	}
	return counts
}

// attachLimit is the number of volumes left for pods, as the EBS CSI driver counts when a node starts.
func attachLimit(t model.LaunchType) int {
	if t.EBSAttachments == 0 {
		return 0
	}
	limit := t.EBSAttachments - max(t.Boot.Volumes, 1)
	if !t.EBSDedicated {
		limit-- // the VPC CNI adds an interface at once
	}
	return max(limit, 1)
}
