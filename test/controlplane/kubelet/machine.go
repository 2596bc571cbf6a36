package kubelet

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

// Machine is an EC2 instance that joins the cluster.
type Machine struct {
	ID      string // also the name of its Node
	Zone    string
	Type    catalog.InstanceType
	DiskGiB int // default 20
	Labels  map[string]string
	Taints  []corev1.Taint

	// Boot is the time until its Node is Ready. It registers halfway there.
	Boot time.Duration
}

type machine struct {
	Machine
	launched time.Time
	ended    bool
}

const mebibyte = 1 << 20

// node is what the kubelet of an Amazon Linux 2023 EKS image would register.
// The figures are worked out here, not taken from the autoscaler's templates,
// so that a mistake in those shows.
func (m Machine) node() *corev1.Node {
	region, arch := m.Zone[:len(m.Zone)-1], m.Type.KubernetesArch()
	labels := map[string]string{
		corev1.LabelHostname: m.ID, corev1.LabelOSStable: "linux", corev1.LabelArchStable: arch,
		"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": arch,
		corev1.LabelInstanceTypeStable: m.Type.Name, corev1.LabelInstanceType: m.Type.Name,
		corev1.LabelTopologyRegion: region, corev1.LabelFailureDomainBetaRegion: region,
		corev1.LabelTopologyZone: m.Zone, corev1.LabelFailureDomainBetaZone: m.Zone, "topology.ebs.csi.aws.com/zone": m.Zone,
	}
	maps.Copy(labels, m.Labels)
	capacity, allocatable := m.resources()
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.ID, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///" + m.Zone + "/" + m.ID, Taints: m.Taints},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable, Conditions: conditions(false),
			NodeInfo: corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: arch, OSImage: "Amazon Linux 2023"},
		},
	}
}

func (m Machine) resources() (capacity, allocatable corev1.ResourceList) {
	cores, pods := int64(m.Type.VCPU), int64(m.Type.ENIs*(m.Type.IPv4PerENI-1)+2)
	// The hypervisor and the kernel keep a share, fitted to published nodes of 4 to 32 GiB.
	memory := (int64(m.Type.MemoryMiB)*972/1000 - 130) * mebibyte
	disk := (int64(cmp.Or(m.DiskGiB, 20))*1024 - 76) * mebibyte
	list := func(milliCPU, memory, disk int64) corev1.ResourceList {
		list := corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(memory, resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(disk, resource.BinarySI),
			corev1.ResourcePods:             *resource.NewQuantity(pods, resource.DecimalSI),
		}
		if gpu := m.Type.GPU; gpu.Maker == "nvidia" {
			list["nvidia.com/gpu"] = *resource.NewQuantity(int64(max(gpu.Count, gpu.LogicalCount)), resource.DecimalSI)
		}
		return list
	}
	reservedCPU := 60 + 10*min(cores-1, 1) + 5*min(max(cores-2, 0), 2) + max(cores-4, 0)*5/2
	reservedMemory, evictionMemory := (11*pods+255)*mebibyte, int64(100*mebibyte)
	return list(cores*1000, memory, disk), list(cores*1000-reservedCPU, memory-reservedMemory-evictionMemory, disk*9/10-1024*mebibyte)
}

func conditions(ready bool) []corev1.NodeCondition {
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}
	}
	readiness := corev1.ConditionFalse
	if ready {
		readiness = corev1.ConditionTrue
	}
	return []corev1.NodeCondition{
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse),
		condition(corev1.NodeReady, readiness),
	}
}
