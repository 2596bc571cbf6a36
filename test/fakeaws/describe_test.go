package fakeaws_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

func TestTemplatesImagesAndTypesDecode(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	client := ec2.NewFromConfig(config)
	cloud.AddTemplateVersion("lt", fakeaws.LaunchSpec{InstanceType: "m5.large"})
	cloud.AddTemplateVersion("lt", fakeaws.LaunchSpec{InstanceType: "m6g.large", RootGiB: 100})

	data := must(client.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateName: new("lt"), Versions: []string{"$Latest"}})).LaunchTemplateVersions[0].LaunchTemplateData
	equal(t, "type", data.InstanceType, "m6g.large")
	equal(t, "root volume", *data.BlockDeviceMappings[0].Ebs.VolumeSize, 100)

	image := must(client.DescribeImages(t.Context(), &ec2.DescribeImagesInput{ImageIds: []string{*data.ImageId}})).Images[0]
	equal(t, "architecture", image.Architecture, "arm64")

	gpu := must(client.DescribeInstanceTypes(t.Context(), &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{"g4dn.12xlarge"}})).InstanceTypes[0]
	equal(t, "vCPUs, GPUs and ENIs", []int32{*gpu.VCpuInfo.DefaultVCpus, *gpu.GpuInfo.Gpus[0].Count, *gpu.NetworkInfo.NetworkCards[0].MaximumNetworkInterfaces}, []int32{48, 4, 8})

	matching := must(client.GetInstanceTypesFromInstanceRequirements(t.Context(), &ec2.GetInstanceTypesFromInstanceRequirementsInput{
		ArchitectureTypes: []ec2types.ArchitectureType{"x86_64"}, VirtualizationTypes: []ec2types.VirtualizationType{"hvm"},
		InstanceRequirements: &ec2types.InstanceRequirementsRequest{
			VCpuCount: &ec2types.VCpuCountRangeRequest{Min: new(int32(2)), Max: new(int32(4))},
			MemoryMiB: &ec2types.MemoryMiBRequest{Min: new(int32(0))}, AllowedInstanceTypes: []string{"m5.*"},
		}}))
	equal(t, "m5 sizes of 2 to 4 vCPUs", len(matching.InstanceTypes), 2)
}

func TestPricesDecode(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	products := must(pricing.NewFromConfig(config).GetProducts(t.Context(), &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"),
		Filters: []pricingtypes.Filter{{Type: "ANY_OF", Field: new("instanceType"), Value: new("m5.large,m5.xlarge")}}})).PriceList
	if len(products) != 2 || !strings.Contains(products[0], `"USD":"0.0960000000"`) {
		t.Errorf("products: %v", products)
	}
	cloud.SetSpotPrice("m5.large", "us-east-1a", 0.04)
	spot := must(ec2.NewFromConfig(config).DescribeSpotPriceHistory(t.Context(), nil)).SpotPriceHistory
	equal(t, "Spot price", *spot[0].SpotPrice, "0.040000")
}

func TestNodegroupsDecode(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	cloud.SetNodegroup(fakeaws.Nodegroup{Cluster: "c", Name: "n", Taints: []fakeaws.Taint{{Key: "gpu", Effect: "NO_SCHEDULE"}}})
	describe := func(name string) (*eks.DescribeNodegroupOutput, error) {
		return eks.NewFromConfig(config).DescribeNodegroup(t.Context(), &eks.DescribeNodegroupInput{ClusterName: new("c"), NodegroupName: &name})
	}
	equal(t, "taint", must(describe("n")).Nodegroup.Taints[0].Effect, "NO_SCHEDULE")
	equal(t, "missing group", code(describe("other")), "ResourceNotFoundException")
}
