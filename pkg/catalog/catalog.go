// Package catalog describes EC2 instance types and their prices, and holds the
// built-in table that serves when AWS does not. It does no I/O and imports no
// SDK, so any package may use its records.
package catalog

import "time"

// InstanceType is what every instance of one type has. A zero field means
// none, or unknown.
type InstanceType struct {
	Name string
	VCPU int
	// MemoryMiB is nominal; a node reports a few percent less.
	MemoryMiB int
	// Architecture is in EC2's words: x86_64, arm64, x86_64_mac or arm64_mac.
	Architecture string
	// CPUMaker is intel, amd, aws or apple.
	CPUMaker string
	// Hypervisor is nitro or xen, and empty on bare metal.
	Hypervisor        string
	BareMetal         bool
	Burstable         bool
	CurrentGeneration bool
	// Spot and CapacityBlock say how the type is sold besides On-Demand.
	Spot          bool
	CapacityBlock bool

	GPU    GPU
	Neuron Neuron

	// ENIs counts the interfaces of the default network card, which alone bound
	// the number of pods. MaxENIs counts those of all cards.
	ENIs       int
	MaxENIs    int
	IPv4PerENI int
	IPv6PerENI int
	EFAs       int
	// BranchENIs is not in EC2's API, so it is known only for built-in types.
	BranchENIs int

	// EBSAttachments includes the root volume. Unless EBSDedicated, network
	// interfaces and instance-store disks count against it too.
	EBSAttachments int
	EBSDedicated   bool

	InstanceStorageGB   int
	InstanceStorageNVMe bool
}

// GPU describes an instance type's graphics processors.
type GPU struct {
	// Maker (nvidia, amd, habana) and Name (t4, radeon-pro-v520) are in lower
	// case, with hyphens for spaces.
	Maker string
	Name  string
	// Count is of whole cards, so it is 0 for a type with a share of one.
	// LogicalCount is what the operating system sees.
	Count        int
	LogicalCount int
	// MemoryMiB is per GPU.
	MemoryMiB int
}

// Neuron describes an instance type's Inferentia or Trainium devices.
type Neuron struct {
	Name    string
	Devices int
	// Cores is the total over all devices.
	Cores int
}

// KubernetesArch returns the value of a node's kubernetes.io/arch label.
func (t InstanceType) KubernetesArch() string {
	if t.Architecture == "arm64" || t.Architecture == "arm64_mac" {
		return "arm64"
	}
	return "amd64"
}

// Source is where a record came from.
type Source string

// The sources of records.
const (
	SourceAWS     Source = "aws"
	SourceBuiltin Source = "built-in"
)

// Origin is the source of a record, and when the source last vouched for it.
type Origin struct {
	Source Source
	AsOf   time.Time
}

// Price is what one Linux instance costs per hour.
type Price struct {
	// Amount is above zero.
	Amount float64
	// Currency is an ISO 4217 code. Amounts in different ones do not compare.
	Currency string
	Origin
	// Estimated means that Amount was worked out from other prices.
	Estimated bool
}

// SpotPrice is the price in force for one type in one zone.
type SpotPrice struct {
	InstanceType string
	Zone         string
	ZoneID       string
	// Product is EC2's product description, such as Linux/UNIX.
	Product string
	// Since is when the price took effect.
	Since time.Time
	Price
}
