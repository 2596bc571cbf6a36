package fakeaws

import (
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

// Requirements select instance types by their attributes. A zero maximum is no
// limit. As in AWS, burstable and bare metal types are left out.
type Requirements struct {
	MinVCPU      int     `xml:"VCpuCount>Min"`
	MaxVCPU      int     `xml:"VCpuCount>Max,omitempty"`
	MinMemoryMiB int     `xml:"MemoryMiB>Min"`
	MaxMemoryMiB int     `xml:"MemoryMiB>Max,omitempty"`
	Allowed      Actions `xml:"AllowedInstanceTypes>member"` // names, which may end in a wildcard
}

// requirementsEC2 is Requirements as EC2 spells them.
type requirementsEC2 struct {
	MinVCPU      int     `xml:"vCpuCount>min"`
	MaxVCPU      int     `xml:"vCpuCount>max,omitempty"`
	MinMemoryMiB int     `xml:"memoryMiB>min"`
	MaxMemoryMiB int     `xml:"memoryMiB>max,omitempty"`
	Allowed      Actions `xml:"allowedInstanceTypeSet>item"`
}

func (r *Requirements) admits(t catalog.InstanceType) bool {
	within := func(n, least, most int) bool { return n >= least && (most == 0 || n <= most) }
	return !t.Burstable && !t.BareMetal && (len(r.Allowed) == 0 || r.Allowed.match(t.Name)) &&
		within(t.VCPU, r.MinVCPU, r.MaxVCPU) && within(t.MemoryMiB, r.MinMemoryMiB, r.MaxMemoryMiB)
}

func (c *Cloud) typesMeeting(r *Requirements, architectures ...string) []string {
	var names []string
	for _, t := range c.instanceTypes() {
		if r.admits(t) && slices.Contains(architectures, t.Architecture) {
			names = append(names, t.Name)
		}
	}
	return names
}

func (c *Cloud) typesFromRequirements(r *request) (any, error) {
	const at = "InstanceRequirements."
	for _, required := range []string{"ArchitectureType.1", "VirtualizationType.1", at + "VCpuCount.Min", at + "MemoryMiB.Min"} {
		if r.params[required] == "" {
			return nil, badRequest("MissingParameter", "The request must contain the parameter %s", required)
		}
	}
	requirements := &Requirements{
		MinVCPU: r.params.number(at + "VCpuCount.Min"), MaxVCPU: r.params.number(at + "VCpuCount.Max"),
		MinMemoryMiB: r.params.number(at + "MemoryMiB.Min"), MaxMemoryMiB: r.params.number(at + "MemoryMiB.Max"),
		Allowed: r.params.list(at + "AllowedInstanceType"),
	}
	names, next, err := page(c, r.params, paging{"MaxResults", 1000, 1000}, c.typesMeeting(requirements, r.params.list("ArchitectureType")...))
	type item struct {
		Name string `xml:"instanceType"`
	}
	result := struct {
		Types     []item `xml:"instanceTypeSet>item"`
		NextToken string `xml:"nextToken,omitempty"`
	}{NextToken: next}
	for _, name := range names {
		result.Types = append(result.Types, item{name})
	}
	return result, err
}
