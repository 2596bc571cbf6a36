package asg

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
)

func TestFailedLaunchesAreToldApart(t *testing.T) {
	a := newAccount(t, fakeaws.MinimalPolicy)
	for cause, want := range map[fakeaws.LaunchFailure]model.LaunchCause{
		fakeaws.StockOut: model.NoCapacity, fakeaws.NotInZone: model.NoCapacity, fakeaws.VCPUQuota: model.OverQuota,
		fakeaws.SpotQuota: model.OverQuota, fakeaws.SubnetFull: model.SubnetFull, fakeaws.ImageMissing: model.BadTemplate,
	} {
		a.cloud.SetFaults(fakeaws.Faults{Launches: []fakeaws.LaunchFault{{Cause: cause}}})
		for _, spotPercent := range []int{0, 100} {
			name := string(cause) + map[int]string{100: "-mixed"}[spotPercent]
			a.add(fakeaws.Group{Name: name, InstanceType: "m5.large", Desired: 1, SpotPercent: spotPercent})
			launches, failure := a.Launches(t.Context(), name)
			if failure != nil || len(launches) == 0 || launches[0].Cause != want || launches[0].Message == "" || launches[0].At.IsZero() {
				t.Errorf("%s: %+v, %v", name, launches, failure)
			}
		}
	}
}

func TestAFailureNamesWhatFailedNotWhatAWSSuggests(t *testing.T) {
	var got model.Launch
	explain(&got, "We currently do not have sufficient p4d.24xlarge capacity in the Availability Zone you requested (us-east-1b). "+
		"You can currently get p4d.24xlarge capacity by choosing us-east-1a, us-east-1c.")
	if got.Type != "p4d.24xlarge" || got.Zone != "us-east-1b" || got.Spot {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyLaunchesCount(t *testing.T) {
	for _, c := range []struct {
		description, message string
		status               types.ScalingActivityStatusCode
		counts               bool
		cause                model.LaunchCause
	}{
		{"Launching a new EC2 instance: i-1", "", "PreInService", true, ""},
		{"Launching a new EC2 instance.", "Something new went wrong.", "Failed", true, model.OtherFailure},
		{"Launching a new EC2 instance: i-1", "Termination Reason: Client.InternalError: Client error on launch", "Cancelled", true, model.BadTemplate},
		{"Launching a new EC2 instance: i-1", "The instance was terminated while waiting to be put in service.", "Cancelled", false, ""},
		{"Launching a new EC2 instance into warm pool.", "We currently do not have sufficient m5.large capacity.", "Failed", false, ""},
		{"Could not scale to desired capacity because all remaining instances are protected from scale-in.", "", "Cancelled", false, ""},
		{"Terminating EC2 instance: i-1", "The instance does not exist.", "Failed", false, ""},
	} {
		got, counts := launch(&types.Activity{Description: &c.description, StatusMessage: &c.message, StatusCode: c.status, StartTime: aws.Time(time.Unix(1, 0))})
		if counts != c.counts || counts && got.Cause != c.cause {
			t.Errorf("%s %s: counts %v, as %q", c.description, c.message, counts, got.Cause)
		}
	}
}

func TestActivitiesShowARefreshForAWhile(t *testing.T) {
	ended := time.Unix(1e9, 0)
	refresh := []types.Activity{{EndTime: &ended, Cause: aws.String("An instance was taken out of service in response to an instance refresh.")}}
	other := []types.Activity{{EndTime: &ended, Cause: aws.String("A user request changed the desired capacity.")}}
	if !showsRefresh(refresh, ended.Add(time.Minute)) || showsRefresh(refresh, ended.Add(time.Hour)) || showsRefresh(other, ended) {
		t.Error("only a recent activity of a refresh should count")
	}
}
