package fetch

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

// instanceType lays what AWS says over the built-in record. The table thus
// supplies what the API has no field for, and what an endpoint left out.
func instanceType(info *ec2types.InstanceTypeInfo) catalog.InstanceType {
	t, _ := catalog.BuiltinType(string(info.InstanceType))
	t.Name = string(info.InstanceType)
	if info.VCpuInfo != nil {
		setNumber(&t.VCPU, info.VCpuInfo.DefaultVCpus)
	}
	if info.MemoryInfo != nil {
		setNumber(&t.MemoryMiB, info.MemoryInfo.SizeInMiB)
	}
	if info.Hypervisor != "" {
		t.Hypervisor = string(info.Hypervisor)
	}
	setFlag(&t.BareMetal, info.BareMetal)
	setFlag(&t.Burstable, info.BurstablePerformanceSupported)
	setFlag(&t.CurrentGeneration, info.CurrentGeneration)
	if classes := info.SupportedUsageClasses; len(classes) > 0 {
		t.Spot = slices.Contains(classes, ec2types.UsageClassTypeSpot)
		t.CapacityBlock = slices.Contains(classes, ec2types.UsageClassTypeCapacityBlock)
	}
	setProcessor(&t, info.ProcessorInfo)
	setGPU(&t.GPU, info.GpuInfo)
	setNeuron(&t.Neuron, info.NeuronInfo)
	setNetwork(&t, info.NetworkInfo)
	setStorage(&t, info.EbsInfo, info.InstanceStorageInfo)
	return t
}

func setProcessor(t *catalog.InstanceType, info *ec2types.ProcessorInfo) {
	if info == nil {
		return
	}
	setName(&t.CPUMaker, info.Manufacturer)
	for _, architecture := range info.SupportedArchitectures {
		if architecture != ec2types.ArchitectureTypeI386 {
			t.Architecture = string(architecture)
		}
	}
}

func setGPU(gpu *catalog.GPU, info *ec2types.GpuInfo) {
	if info == nil || len(info.Gpus) == 0 {
		return
	}
	first := info.Gpus[0]
	setName(&gpu.Maker, first.Manufacturer)
	setName(&gpu.Name, first.Name)
	if first.MemoryInfo != nil {
		setNumber(&gpu.MemoryMiB, first.MemoryInfo.SizeInMiB)
	}
	count, logical := 0, 0
	for _, device := range info.Gpus {
		count += int(aws.ToInt32(device.Count))
		logical += int(aws.ToInt32(device.LogicalGpuCount))
	}
	gpu.Count = count
	if logical > 0 || count > 0 {
		gpu.LogicalCount = max(logical, count)
	}
}

func setNeuron(neuron *catalog.Neuron, info *ec2types.NeuronInfo) {
	if info == nil || len(info.NeuronDevices) == 0 {
		return
	}
	*neuron = catalog.Neuron{}
	for _, device := range info.NeuronDevices {
		setName(&neuron.Name, device.Name)
		count := int(aws.ToInt32(device.Count))
		neuron.Devices += count
		if device.CoreInfo != nil {
			neuron.Cores += count * int(aws.ToInt32(device.CoreInfo.Count))
		}
	}
}

func setNetwork(t *catalog.InstanceType, info *ec2types.NetworkInfo) {
	if info == nil {
		return
	}
	setNumber(&t.MaxENIs, info.MaximumNetworkInterfaces)
	setNumber(&t.IPv4PerENI, info.Ipv4AddressesPerInterface)
	setNumber(&t.IPv6PerENI, info.Ipv6AddressesPerInterface)
	for _, card := range info.NetworkCards {
		if aws.ToInt32(card.NetworkCardIndex) == aws.ToInt32(info.DefaultNetworkCardIndex) {
			setNumber(&t.ENIs, card.MaximumNetworkInterfaces)
		}
	}
	if t.ENIs == 0 {
		t.ENIs = t.MaxENIs
	}
	if info.EfaInfo != nil {
		setNumber(&t.EFAs, info.EfaInfo.MaximumEfaInterfaces)
	}
}

func setStorage(t *catalog.InstanceType, ebs *ec2types.EbsInfo, local *ec2types.InstanceStorageInfo) {
	if ebs != nil {
		setNumber(&t.EBSAttachments, ebs.MaximumEbsAttachments)
		// The API calls the limit of some metal types shared where the EBS CSI
		// driver, and so the table, knows it to be dedicated.
		if corrected := t.BareMetal && t.EBSDedicated; ebs.AttachmentLimitType != "" && !corrected {
			t.EBSDedicated = ebs.AttachmentLimitType == ec2types.AttachmentLimitTypeDedicated
		}
	}
	if local != nil {
		setNumber(&t.InstanceStorageGB, local.TotalSizeInGB)
		if local.NvmeSupport != "" {
			t.InstanceStorageNVMe = local.NvmeSupport != ec2types.EphemeralNvmeSupportUnsupported
		}
	}
}

func setNumber[N int32 | int64](field *int, value *N) {
	if value != nil {
		*field = int(*value)
	}
}

func setFlag(field, value *bool) {
	if value != nil {
		*field = *value
	}
}

func setName(field, value *string) {
	if value != nil {
		*field = strings.ReplaceAll(strings.ToLower(*value), " ", "-")
	}
}
