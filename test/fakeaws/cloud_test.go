package fakeaws_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

// start returns a Cloud and the SDK settings of a caller that may do everything, once.
func start(t *testing.T, options fakeaws.Options) (*fakeaws.Cloud, aws.Config) {
	cloud := fakeaws.New(options)
	t.Cleanup(cloud.Close)
	cloud.SetRole("admin", fakeaws.Everything)
	return cloud, aws.Config{
		Region: cloud.Region(), BaseEndpoint: new(cloud.URL()), RetryMaxAttempts: 1,
		Credentials: credentials.StaticCredentialsProvider{Value: cloud.StaticCredentials("admin")},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// code returns AWS's error code, "" for success, or "no reply".
func code[T any](_ T, err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	if err != nil {
		return "no reply"
	}
	return ""
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func resize(t *testing.T, config aws.Config, group string, size int32) string {
	return code(autoscaling.NewFromConfig(config).SetDesiredCapacity(t.Context(),
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group, DesiredCapacity: &size}))
}

func TestGroupsAreFilteredAndPaged(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{PageSize: 2})
	for i := range 7 {
		cloud.AddGroup(fakeaws.Group{Name: fmt.Sprint("g", i), InstanceType: "m5.large", Tags: map[string]string{"on": "", "odd": fmt.Sprint(i % 2)}})
	}
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(autoscaling.NewFromConfig(config), &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []types.Filter{{Name: new("tag-key"), Values: []string{"on"}}, {Name: new("tag:odd"), Values: []string{"1"}}},
	})
	var names []string
	for pages.HasMorePages() {
		for _, g := range must(pages.NextPage(t.Context())).AutoScalingGroups {
			names = append(names, *g.AutoScalingGroupName)
		}
	}
	equal(t, "groups", names, []string{"g1", "g3", "g5"})
	equal(t, "pages", len(cloud.Calls()), 2)
}

func TestWeightsCountAsUnitsAndWarmInstancesAreNotListed(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	cloud.AddGroup(fakeaws.Group{Name: "g", Max: 20, Desired: 5, WarmPoolSize: 2, Suspended: []string{"AZRebalance"},
		Overrides: []fakeaws.Override{{InstanceType: "c5.xlarge", Weight: 4}, {InstanceType: "c5.large", Weight: 2}}})
	client := autoscaling.NewFromConfig(config)
	g := must(client.DescribeAutoScalingGroups(t.Context(), nil)).AutoScalingGroups[0]
	equal(t, "instances", len(g.Instances), 2)
	equal(t, "weight", *g.Instances[0].WeightedCapacity, "4")
	equal(t, "second override", *g.MixedInstancesPolicy.LaunchTemplate.Overrides[1].InstanceType, "c5.large")
	equal(t, "suspended", *g.SuspendedProcesses[0].ProcessName, "AZRebalance")
	warm := must(client.DescribeWarmPool(t.Context(), &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: new("g")}))
	equal(t, "warm instances", len(warm.Instances), 2)
}

func TestLoweringDesiredCapacityEndsTheOldestUnprotectedInTheFullestZone(t *testing.T) {
	ended := make(chan fakeaws.Instance, 1)
	cloud, config := start(t, fakeaws.Options{Ended: func(i fakeaws.Instance) { ended <- i }})
	cloud.AddGroup(fakeaws.Group{Name: "g", InstanceType: "m5.large", Max: 5, Desired: 5, Zones: []string{"us-east-1a", "us-east-1b"}})
	instances := cloud.Instances("g") // in zones a, b, a, b, a
	must(autoscaling.NewFromConfig(config).SetInstanceProtection(t.Context(), &autoscaling.SetInstanceProtectionInput{
		AutoScalingGroupName: new("g"), InstanceIds: []string{instances[0].ID}, ProtectedFromScaleIn: new(true)}))

	equal(t, "resize", resize(t, config, "g", 4), "")
	victim := <-ended
	equal(t, "victim", victim.ID, instances[2].ID)
	equal(t, "ending", victim.Ending, fakeaws.ByScaleIn)
}

func TestTerminationStopsAtTheMinimum(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	cloud.AddGroup(fakeaws.Group{Name: "g", InstanceType: "m5.large", Min: 1, Max: 2, Desired: 2})
	var codes []string
	for _, i := range cloud.Instances("g") {
		codes = append(codes, code(autoscaling.NewFromConfig(config).TerminateInstanceInAutoScalingGroup(t.Context(),
			&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &i.ID, ShouldDecrementDesiredCapacity: new(true)})))
	}
	equal(t, "codes", codes, []string{"", "ValidationError"})
	equal(t, "desired", cloud.Group("g").Desired, 1)
	equal(t, "above the maximum", resize(t, config, "g", 3), "ValidationError")
}

func TestStockOutShowsOnlyInActivitiesAndLaunchesLate(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	cloud.AddGroup(fakeaws.Group{Name: "g", InstanceType: "m5.large", Max: 5})
	cloud.SetFaults(fakeaws.Faults{Launches: []fakeaws.LaunchFault{{InstanceType: "m5.large"}}})
	equal(t, "resize", resize(t, config, "g", 2), "")
	equal(t, "instances", len(cloud.Instances("g")), 0)
	latest := must(autoscaling.NewFromConfig(config).DescribeScalingActivities(t.Context(), nil)).Activities[0]
	if latest.StatusCode != "Failed" || !strings.Contains(*latest.StatusMessage, "do not have sufficient m5.large capacity") {
		t.Errorf("latest activity: %s, %s", latest.StatusCode, *latest.StatusMessage)
	}
	cloud.SetFaults(fakeaws.Faults{})
	equal(t, "instances once there is stock", len(cloud.Instances("g")), 2)
}

func TestFaultsOnAWrite(t *testing.T) {
	all := fakeaws.Everything
	for name, test := range map[string]struct {
		faults  fakeaws.Faults
		code    string
		desired int
	}{
		"none":       {desired: 1},
		"down":       {fakeaws.Faults{Down: all}, "no reply", 0},
		"lost reply": {fakeaws.Faults{LostReply: all}, "no reply", 1},
		"throttled":  {fakeaws.Faults{Throttled: all}, "Throttling", 0},
		"broken":     {fakeaws.Faults{Broken: all}, "InternalFailure", 0},
		"denied":     {fakeaws.Faults{Denied: fakeaws.Actions{"autoscaling:Set*"}}, "AccessDenied", 0},
		"skewed":     {fakeaws.Faults{ClockSkew: 1e12}, "SignatureDoesNotMatch", 0},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, config := start(t, fakeaws.Options{})
			cloud.AddGroup(fakeaws.Group{Name: "g", InstanceType: "m5.large", Max: 5})
			cloud.SetFaults(test.faults)
			equal(t, "code", resize(t, config, "g", 1), test.code)
			equal(t, "desired", cloud.Group("g").Desired, test.desired)
		})
	}
}

func TestAWrongSecretIsRefusedAndRecorded(t *testing.T) {
	cloud, config := start(t, fakeaws.Options{})
	config.Credentials = credentials.NewStaticCredentialsProvider(cloud.StaticCredentials("admin").AccessKeyID, "wrong", "")
	equal(t, "code", resize(t, config, "g", 1), "SignatureDoesNotMatch")
	if !slices.ContainsFunc(cloud.Calls("autoscaling:SetDesiredCapacity"), func(c fakeaws.Call) bool { return c.Error != "" }) {
		t.Errorf("no refusal among %v", cloud.Calls())
	}
}
