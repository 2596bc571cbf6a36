package lookup

import (
	"cmp"
	"encoding/xml"
	"strings"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

const ec2Namespace = "http://ec2.amazonaws.com/doc/2016-11-15/"

// requestID fills the place of AWS's in a reply that AWS did not make.
const requestID = "awsproxy-catalogue"

type typesXML struct {
	XMLName   xml.Name  `xml:"DescribeInstanceTypesResponse"`
	Namespace string    `xml:"xmlns,attr"`
	RequestID string    `xml:"requestId"`
	Types     []typeXML `xml:"instanceTypeSet>item"`
	NextToken string    `xml:"nextToken,omitempty"`
}

type typeXML struct {
	Name              string      `xml:"instanceType"`
	CurrentGeneration bool        `xml:"currentGeneration"`
	UsageClasses      []string    `xml:"supportedUsageClasses>item"`
	BareMetal         bool        `xml:"bareMetal"`
	Burstable         bool        `xml:"burstablePerformanceSupported"`
	Hypervisor        string      `xml:"hypervisor,omitempty"`
	Architecture      string      `xml:"processorInfo>supportedArchitectures>item"`
	CPUMaker          string      `xml:"processorInfo>manufacturer,omitempty"`
	VCPU              int         `xml:"vCpuInfo>defaultVCpus"`
	MemoryMiB         int         `xml:"memoryInfo>sizeInMiB"`
	HasStorage        bool        `xml:"instanceStorageSupported"`
	Storage           *storageXML `xml:"instanceStorageInfo"`
	EBS               *ebsXML     `xml:"ebsInfo"`
	Network           networkXML  `xml:"networkInfo"`
	GPU               *gpuXML     `xml:"gpuInfo>gpus>item"`
	Neuron            *neuronXML  `xml:"neuronInfo>neuronDevices>item"`
}

type storageXML struct {
	GB   int    `xml:"totalSizeInGB"`
	NVMe string `xml:"nvmeSupport"`
}

type ebsXML struct {
	Attachments int    `xml:"maximumEbsAttachments"`
	LimitType   string `xml:"attachmentLimitType"`
}

// networkXML lists only the default card, as card 0.
type networkXML struct {
	MaxENIs     int  `xml:"maximumNetworkInterfaces"`
	DefaultCard int  `xml:"defaultNetworkCardIndex"`
	Card        int  `xml:"networkCards>item>networkCardIndex"`
	ENIs        int  `xml:"networkCards>item>maximumNetworkInterfaces"`
	IPv4        int  `xml:"ipv4AddressesPerInterface"`
	IPv6        int  `xml:"ipv6AddressesPerInterface"`
	HasEFA      bool `xml:"efaSupported"`
	EFAs        *int `xml:"efaInfo>maximumEfaInterfaces"`
}

type gpuXML struct {
	Name         string `xml:"name"`
	Maker        string `xml:"manufacturer"`
	Count        int    `xml:"count"`
	LogicalCount int    `xml:"logicalGpuCount"`
	MemoryMiB    int    `xml:"memoryInfo>sizeInMiB"`
}

type neuronXML struct {
	Name      string `xml:"name"`
	Count     int    `xml:"count"`
	CoresEach int    `xml:"coreInfo>count"`
}

// makers restores the spelling on which clients match.
var makers = map[string]string{"nvidia": "NVIDIA", "amd": "AMD", "habana": "Habana", "intel": "Intel", "aws": "AWS", "apple": "Apple"}

func usageClasses(t *catalog.InstanceType) []string {
	classes := []string{"on-demand"}
	if t.Spot {
		classes = append(classes, "spot")
	}
	if t.CapacityBlock {
		classes = append(classes, "capacity-block")
	}
	return classes
}

func encodeTypes(types []catalog.InstanceType, nextToken string) ([]byte, error) {
	reply := typesXML{Namespace: ec2Namespace, RequestID: requestID, NextToken: nextToken}
	for i := range types {
		reply.Types = append(reply.Types, newTypeXML(&types[i]))
	}
	return xml.Marshal(reply)
}

func newTypeXML(t *catalog.InstanceType) typeXML {
	x := typeXML{
		Name: t.Name, CurrentGeneration: t.CurrentGeneration, UsageClasses: usageClasses(t), BareMetal: t.BareMetal, Burstable: t.Burstable,
		Hypervisor: t.Hypervisor, Architecture: t.Architecture, CPUMaker: cmp.Or(makers[t.CPUMaker], t.CPUMaker),
		VCPU: t.VCPU, MemoryMiB: t.MemoryMiB, HasStorage: t.InstanceStorageGB > 0,
		Network: networkXML{MaxENIs: t.MaxENIs, ENIs: t.ENIs, IPv4: t.IPv4PerENI, IPv6: t.IPv6PerENI, HasEFA: t.EFAs > 0},
	}
	if x.Network.HasEFA {
		x.Network.EFAs = &t.EFAs
	}
	if x.HasStorage {
		x.Storage = &storageXML{GB: t.InstanceStorageGB, NVMe: either(t.InstanceStorageNVMe, "required", "unsupported")}
	}
	if t.EBSAttachments > 0 {
		x.EBS = &ebsXML{Attachments: t.EBSAttachments, LimitType: either(t.EBSDedicated, "dedicated", "shared")}
	}
	if g := t.GPU; g != (catalog.GPU{}) {
		x.GPU = &gpuXML{Name: strings.ToUpper(g.Name), Maker: cmp.Or(makers[g.Maker], g.Maker), Count: g.Count, LogicalCount: g.LogicalCount, MemoryMiB: g.MemoryMiB}
	}
	if n := t.Neuron; n.Devices > 0 {
		x.Neuron = &neuronXML{Name: n.Name, Count: n.Devices, CoresEach: n.Cores / n.Devices}
	}
	return x
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
